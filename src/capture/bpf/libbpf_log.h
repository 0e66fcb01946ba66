/* libbpf prints through one callback for the whole process, which libwick's user may have set. */
#pragma once

#include <bpf/libbpf.h>

/* Keeps libbpf quiet until libbpf_log_restore gets the result. Other threads' calls wait until
 * then. */
libbpf_print_fn_t libbpf_log_mute(void);
void libbpf_log_restore(libbpf_print_fn_t printer);
