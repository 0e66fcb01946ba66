/* Checks a server's base URL, so that a slip is told at the start and not at the first push. */
#pragma once

#include "base/error.h"

/* No message quotes a part of URL that could be a credential. */
must_check struct error *url_check(const char *url);
