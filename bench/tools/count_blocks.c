// A plugin for qemu-aarch64 7.2 that counts how often each basic block runs, in a program with one
// thread. Loaded with "out=PATH", it writes a line for each block: runs, function, code in hex.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian ships no qemu-plugin.h, so this is the part of version 1 that is used here.
enum { INLINE_ADD = 0 };
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
const void *qemu_plugin_insn_data(const void *instruction);
const char *qemu_plugin_insn_symbol(const void *instruction);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *counter,
                                              uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *context);
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv);

const int qemu_plugin_version = 1;

enum { INSTRUCTION_BYTES = 4 };

typedef struct block {
    struct block *next;
    uint64_t runs;
    const char *function; // NULL outside the main program, or if it is stripped.
    size_t size;
    uint8_t code[];
} block;

static block *blocks;

static void on_translation(uint64_t id, void *translated) {
    (void)id;
    size_t count = qemu_plugin_tb_n_insns(translated);
    block *added = calloc(1, sizeof *added + count * INSTRUCTION_BYTES);
    if (!added)
        abort();
    added->function = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(translated, 0));
    added->size = count * INSTRUCTION_BYTES;
    for (size_t i = 0; i < count; i++)
        memcpy(added->code + i * INSTRUCTION_BYTES,
               qemu_plugin_insn_data(qemu_plugin_tb_get_insn(translated, i)), INSTRUCTION_BYTES);
    added->next = blocks; // qemu translates under a lock.
    blocks = added;
    qemu_plugin_register_vcpu_tb_exec_inline(translated, INLINE_ADD, &added->runs, 1);
}

static void write_counts(uint64_t id, void *out) {
    (void)id;
    for (const block *each = blocks; each; each = each->next) {
        fprintf(out, "%" PRIu64 " %s ", each->runs, each->function ? each->function : "?");
        for (size_t i = 0; i < each->size; i++)
            fprintf(out, "%02x", each->code[i]);
        fputc('\n', out);
    }
    if (ferror(out) || fclose(out) != 0)
        abort();
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info;
    FILE *out = argc == 1 && strncmp(argv[0], "out=", 4) == 0 ? fopen(argv[0] + 4, "w") : NULL;
    if (!out)
        return -1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, write_counts, out);
    return 0;
}
