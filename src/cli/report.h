/* The text report, which also stands in for the viewer where there is no terminal. */
#pragma once

#include "query/view.h"

struct report_style {
    bool json;
    size_t limit; /* how many rows; 0 for the default */
    size_t depth; /* how many lines of a path; 0 for the default */
    enum row_kind rows;
    bool rows_given; /* the JSON then has `by` and `rows` in place of `functions` */
};

must_check struct error *print_report(const struct profile *profile,
                                      const struct view_options *options,
                                      const struct report_style *style);
