/* Has the kernel name one of its own addresses. It is attached to nothing: wick runs it. */
#include "capture/bpf/kernel/namer.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("syscall")
int name_address(struct name_query *query)
{
    static const char format[] = "%ps";
    struct name_query answer = *query;
    if (!answer.address)
        bpf_kallsyms_lookup_name(answer.name, sizeof(answer.name), 0, &answer.address);
    bpf_snprintf(answer.name, sizeof(answer.name), format, &answer.address, sizeof(answer.address));
    *query = answer;
    return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
