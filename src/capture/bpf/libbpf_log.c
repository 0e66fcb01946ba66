#include "capture/bpf/libbpf_log.h"

#include <pthread.h>

/* As global as what it guards. Without it, one thread would end the silence of another. */
static pthread_mutex_t printer_lock = PTHREAD_MUTEX_INITIALIZER;

libbpf_print_fn_t libbpf_log_mute(void)
{
    pthread_mutex_lock(&printer_lock);
    return libbpf_set_print(NULL);
}

void libbpf_log_restore(libbpf_print_fn_t printer)
{
    libbpf_set_print(printer);
    pthread_mutex_unlock(&printer_lock);
}
