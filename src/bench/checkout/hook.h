/* `wick bench check --staged` as git's pre-commit hook. */
#pragma once

#include "base/reporter.h"

/* Both say what they did through REPORTER. A hook that was there is kept, and runs first. */
must_check struct error *hook_install(const struct reporter *reporter);
must_check struct error *hook_remove(const struct reporter *reporter);
