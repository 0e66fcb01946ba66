/* bpf_spinner MILLISECONDS: spends that time in an eBPF program called counts_down. */
#include "own_frames.h"

#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const struct bpf_insn steps[] = {
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 0, .imm = 2000},
        {BPF_ALU64 | BPF_SUB | BPF_K, .dst_reg = 0, .imm = 1},
        {BPF_JMP | BPF_JNE | BPF_K, .dst_reg = 0, .off = -2},
        {BPF_JMP | BPF_EXIT},
    };
    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                                  .prog_name = "counts_down"},
                          run;
    static char packet[64];
    load.insn_cnt = sizeof(steps) / sizeof(steps[0]);
    load.insns = (uintptr_t)steps;
    load.license = (uintptr_t) "MIT";
    run.test.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof(packet);
    run.test.repeat = 1000;
    FOR_MILLISECONDS(argc > 1 ? atof(argv[1]) : 0, 1)
    if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) != 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
