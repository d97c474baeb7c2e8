#include "chat/syntax/syntax.h"

#include "base/numbers.h"

const pt_think_syntax pt_think_tags = {"<think>", "</think>"};

const pt_think_syntax *pt_think_syntax_find(pt_span template) {
    static const pt_think_syntax brackets = {"[THINK]", "[/THINK]"};
    static const pt_think_syntax channel = {"<|channel>thought", "<channel|>"};
    static const pt_think_syntax *const all[] = {&pt_think_tags, &brackets, &channel};
    for (size_t i = 0; i < PT_COUNT(all); i++)
        if (pt_span_find(template, pt_span_of(all[i]->open)) ||
            pt_span_find(template, pt_span_of(all[i]->close)))
            return all[i];
    return NULL;
}

#define TOOL_CALL_TAGS                                                                             \
    .open = "<tool_call>", .list_open = "\n", .between = "\n</tool_call>\n<tool_call>\n",          \
    .list_close = "\n", .close = "</tool_call>", .result_open = PT_RESULT_OPEN

#define NAME_AND_ARGUMENTS                                                                         \
    .name_open = "{\"name\": \"", .name_close = "\", \"arguments\": ", .call_close = "}"

const pt_call_syntax pt_call_syntaxes[] = {
    [PT_HERMES] =
        {
            .style = PT_CALL_OBJECT,
            TOOL_CALL_TAGS,
            NAME_AND_ARGUMENTS,
            .call_sample = "<tool_call>{\"name\":\"F\",\"arguments\":{\"K\"",
            .list_sample = "<tool_call>{",
        },
    [PT_QWEN_XML] =
        {
            .style = PT_CALL_TEXTS,
            TOOL_CALL_TAGS,
            .name_open = "<function=",
            .name_close = ">\n",
            .call_close = "</function>",
            .key_open = "<parameter=",
            .key_close = ">\n",
            .value_close = "\n</parameter>\n",
            .call_sample = "<tool_call><function=F><parameter=K>",
        },
    [PT_LLAMA3] =
        {
            .style = PT_CALL_OBJECT,
            .starts_bare = true,
            .open = "<|python_tag|>",
            .between = "; ",
            .name_open = "{\"name\": \"",
            .name_close = "\", \"parameters\": ",
            .call_close = "}",
            .call_sample = "{\"name\":\"F\",\"parameters\":{\"K\"",
        },
    [PT_LFM] =
        {
            .style = PT_CALL_LITERALS,
            .is_python = true,
            .open = "<|tool_call_start|>",
            .list_open = "[",
            .between = ", ",
            .list_close = "]",
            .close = "<|tool_call_end|>",
            .name_close = "(",
            .call_close = ")",
            .key_close = "=",
            .comma = ", ",
            .call_sample = "<|tool_call_start|>[F(K=",
            .list_sample = "Listoftools:",
        },
    [PT_MISTRAL] =
        {
            .style = PT_CALL_JSON,
            .open = "[TOOL_CALLS]",
            .between = "[TOOL_CALLS]",
            .name_close = "[ARGS]",
            .call_sample = "[TOOL_CALLS]F[ARGS]{",
        },
    [PT_GEMMA4] =
        {
            .style = PT_CALL_LITERALS,
            .open = "<|tool_call>",
            .between = "<tool_call|><|tool_call>",
            .close = "<tool_call|>",
            .name_open = "call:",
            .name_close = "{",
            .call_close = "}",
            .key_close = ":",
            .comma = ",",
            .quote = "<|\"|>",
            .result_open = "<|tool_response>",
            .call_sample = "<|tool_call>call:F{K:",
        },
    [PT_PHI4] =
        {
            .style = PT_CALL_OBJECT,
            .open = "<|tool_call|>",
            .list_open = "[",
            .between = ", ",
            .list_close = "]",
            .close = "<|/tool_call|>",
            NAME_AND_ARGUMENTS,
            .list_sample = "<|/tool|>",
        },
};

json_t *pt_find_tool(const json_t *tools, pt_span name) {
    for (size_t i = 0; i < json_array_size(tools); i++) {
        json_t *tool = json_array_get(tools, i);
        if (pt_span_is(name, pt_json_span_at(json_object_get(tool, "function"), "name").data))
            return tool;
    }
    return NULL;
}
