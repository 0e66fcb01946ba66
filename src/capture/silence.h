/* libbpf prints through one callback for the whole process, which libwick's user may have set. */
#pragma once

#include <bpf/libbpf.h>

/* Keeps libbpf quiet until restore_libbpf gets the result. Other threads' calls wait until then. */
libbpf_print_fn_t silence_libbpf(void);
void restore_libbpf(libbpf_print_fn_t printer);
