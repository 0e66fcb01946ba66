/* How a user gets what the kernel withholds: in words, and as a command for the shell. */
#pragma once

#include "capture/doctor/diagnosis.h"

/* Fills the `fix` and the `command` of a finding from its `need`. */
void word_need(struct finding *finding);
