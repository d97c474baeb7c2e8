// What the reader and the writer share of the GGUF format.
#pragma once

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "GGUF numbers are used in place");

#define PT_GGUF_MAGIC "GGUF"

enum {
    PT_GGUF_VERSION = 3,
    PT_GGUF_ALIGNMENT = 32, // Of tensor data, unless general.alignment says otherwise.
    PT_GGUF_NAME_SIZE = 64, // Of a tensor's name with its NUL, as in llama.cpp.
};

typedef enum pt_value_type {
    PT_VALUE_U8,
    PT_VALUE_I8,
    PT_VALUE_U16,
    PT_VALUE_I16,
    PT_VALUE_U32,
    PT_VALUE_I32,
    PT_VALUE_F32,
    PT_VALUE_BOOL,
    PT_VALUE_STRING,
    PT_VALUE_ARRAY,
    PT_VALUE_U64,
    PT_VALUE_I64,
    PT_VALUE_F64,
    PT_VALUE_TYPE_COUNT,
} pt_value_type;

// The values of tokenizer.ggml.token_type.
typedef enum pt_token_type {
    PT_TOKEN_NORMAL = 1,
    PT_TOKEN_UNKNOWN = 2,
    PT_TOKEN_CONTROL = 3,
    PT_TOKEN_USER_DEFINED = 4, // Always read whole, and written as it is.
    PT_TOKEN_UNUSED = 5,
    PT_TOKEN_BYTE = 6, // "<0x0A>"
} pt_token_type;
