/* The text report, which also stands in for the viewer where there is no terminal. */
#pragma once

#include "model/profile.h"
#include "query/options.h"

struct report_style {
    bool json;
    size_t limit; /* how many functions; 0 for the default */
};

must_check struct error *print_report(const struct profile *profile,
                                      const struct view_options *options,
                                      const struct report_style *style);
