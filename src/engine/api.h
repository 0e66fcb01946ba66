/* What the files behind include/wick.h share. */
#pragma once

#include "base/cause.h"
#include "model/profile.h"
#include "query/diff/diff.h"
#include "wick.h"

wording_function library_wording;

/* Public errors and profiles are the engine's own, under names that keep their members private. */
static inline wick_error *public_error(struct error *error)
{
    return (wick_error *)error_worded(library_wording, error);
}

static inline wick_profile *public_profile(struct profile *profile)
{
    return (wick_profile *)profile;
}

static inline const struct profile *inner_profile(const wick_profile *profile)
{
    return (const struct profile *)profile;
}

/* Returns an error from the calling function if a pointer that the user gave is NULL. */
#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return error_create(ERROR_USAGE, "the argument `%s` is NULL", #pointer);               \
    } while (0)

/* A public struct: its size now, and in its first release, which every caller's has at least. */
struct layout {
    const char *name;
    size_t size, first_size;
};

/* LAST is the member that ended the struct when it was first released. It never changes. */
#define LAYOUT(type, last)                                                                         \
    ((struct layout){#type, sizeof(struct type),                                                   \
                     offsetof(struct type, last) + sizeof(((struct type *)NULL)->last)})

/* Fills OURS from the caller's struct of any version, or with zeros if THEIRS is NULL. */
must_check struct error *api_read_struct(struct layout layout, const void *theirs, void *ours);
/* Fills the caller's struct of any version, and leaves its `size` alone. */
must_check struct error *api_write_struct(struct layout layout, const void *ours, void *theirs);
must_check struct error *api_check_index(const char *what, size_t index, size_t count);
/* The length of a list that ends with NULL, or is NULL. */
size_t api_list_length(const char *const *list);
/* WEIGHT / 10^SCALE */
double api_weight(uint64_t weight, unsigned scale);

/* View options in the engine's terms. `options` points into `given`, so it must not be moved. */
struct api_view {
    struct wick_view_options given;
    struct view_options options;
    bool normalize;
};

must_check struct error *api_view_init(struct api_view *view,
                                       const struct wick_view_options *options);
must_check struct error *api_diff(const wick_profile *before, const wick_profile *after,
                                  const struct api_view *view, struct diff **diff);
