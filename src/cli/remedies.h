/* The remedy for each cause, in the command line's words. */
#pragma once

#include "base/cause.h"

wording_function command_line_wording;
