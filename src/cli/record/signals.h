/*
 * What signals do while wick records. The first Ctrl-C is the command's, if there is one; a second
 * soon after, SIGTERM and SIGHUP end the recording. SIGUSR1 and SIGUSR2 save a copy. If the
 * reader of `-o -` has stopped reading, a further signal some seconds later ends wick at once.
 */
#pragma once

#include "engine/session.h"

/* session_record, with no moment in which a signal could end wick before its files are written. */
must_check struct error *record_with_signals(const struct record_options *options,
                                             struct session **session);
/* Gives the signals their earlier meaning. Call it before the session is destroyed. */
void release_signals(void);
