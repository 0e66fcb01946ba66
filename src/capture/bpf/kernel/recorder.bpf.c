/* Every eBPF program, in one object so that they share their maps. Only those needed are loaded. */
#include "capture/bpf/kernel/alloc.h"
#include "capture/bpf/kernel/hits.h"
#include "capture/bpf/kernel/io.h"
#include "capture/bpf/kernel/lineage.h"
#include "capture/bpf/kernel/lock.h"
#include "capture/bpf/kernel/python.h"
#include "capture/bpf/kernel/v8.h"
#include "capture/bpf/kernel/wait.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
