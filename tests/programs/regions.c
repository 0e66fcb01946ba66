/*
 * regions BACKEND: profiles two regions of itself with libwick, into first.wick and second.wick.
 * It has libbpf's printer, and a name, of its own. It writes only notices, to standard output.
 */
#include "own_frames.h"

#include <bpf/libbpf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <wick.h>

#define SPINNER(name, milliseconds)                                                                \
    FRAME static void *name(void *argument)                                                        \
    {                                                                                              \
        FOR_MILLISECONDS(milliseconds, 200000)                                                     \
        STAY();                                                                                    \
        return argument;                                                                           \
    }

SPINNER(outside, 30)
SPINNER(in_main_thread, 150)
SPINNER(in_old_thread, 100)
SPINNER(in_new_thread, 50)
SPINNER(in_second_region, 50)

/* The archive has functions of these names too, which must not clash. */
int error_create, wick_writer_create, cplus_demangle_v3_callback;

static void check(wick_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", wick_error_message(error));
        exit(1);
    }
}

static int print_for_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    (void)level;
    return vfprintf(stderr, format, arguments);
}

static void print_notice(void *context, const char *message)
{
    fprintf(context, "%s\n", message);
}

static void *wait_for_region(void *barrier)
{
    pthread_barrier_wait(barrier);
    return in_old_thread(NULL);
}

static void stop(wick_recording *recording, const char *path)
{
    wick_profile *profile;
    check(wick_recording_stop(recording, &profile));
    outside(NULL);
    check(wick_profile_export(profile, NULL, path, NULL));
    wick_profile_destroy(profile);
    wick_recording_destroy(recording);
}

int main(int argc, char **argv)
{
    struct wick_record_options options = {sizeof(options), .backend = atoi(argv[argc - 1]),
                                          .notice = print_notice, .notice_context = stdout};
    wick_recording *recording;
    pthread_t old, new;
    pthread_barrier_t barrier;
    libbpf_set_print(print_for_libbpf);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&old, NULL, wait_for_region, &barrier);
    outside(NULL);

    check(wick_record_self(&options, &recording));
    pthread_barrier_wait(&barrier);
    pthread_create(&new, NULL, in_new_thread, NULL);
    in_main_thread(NULL);
    pthread_join(old, NULL);
    pthread_join(new, NULL);
    stop(recording, "first.wick");

    options.notice = NULL;
    check(wick_record_self(&options, &recording));
    in_second_region(NULL);
    stop(recording, "second.wick");
    return libbpf_set_print(NULL) != print_for_libbpf;
}
