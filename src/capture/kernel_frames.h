/* Telling the kernel's own machinery for tracing and interrupts from the work that it observes. */
#pragma once

#include "capture/recording.h"

/* Takes the frames of a tracepoint's machinery off the leaf end of a sample's kernel chain. */
must_check struct error *drop_tracing_frames(struct recording *recording,
                                             struct sample_record *sample);
/* Takes off the frames of the interrupt handler in which the chain was taken. */
must_check struct error *drop_handler_frames(struct recording *recording,
                                             struct sample_record *sample);
/* Whether the sample found the CPU at work for an interrupt or a softirq. */
must_check struct error *is_interrupt_work(struct recording *recording,
                                           const struct sample_record *sample, bool *result);
