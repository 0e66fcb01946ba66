/* Every eBPF program, in one object so that they share their maps. Only those needed are loaded. */
#include "capture/bpf/alloc.h"
#include "capture/bpf/hits.h"
#include "capture/bpf/io.h"
#include "capture/bpf/lineage.h"
#include "capture/bpf/wait.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
