/* Numbers as people write and read them. Nothing here depends on the locale. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

enum { DECIMAL_MAX_SCALE = 9 };

/* digits / 10^scale */
struct decimal {
    uint64_t digits;
    unsigned scale;
};

/* For EXPONENT up to 19. */
uint64_t power_of_ten(unsigned exponent);

/*
 * Reads all of "12", "12.5", "12." or ".5" with the smallest scale that holds it. Digits past the
 * ninth decimal are rounded. False for anything else, and for a number past 64 bits.
 */
bool decimal_parse(const char *text, size_t length, struct decimal *result);
/* Exact, without trailing zeros. */
void decimal_append(struct buffer *buffer, uint64_t digits, unsigned scale);

/* The errors below have the code ERROR_USAGE and quote TEXT; the caller adds where it stood. */
must_check struct error *parse_unsigned(const char *text, uint64_t lowest, uint64_t highest,
                                        uint64_t *result);
/* "10" (seconds), "2.5s", "500ms", "20us", "5ns", "3m", "1h" */
must_check struct error *parse_duration(const char *text, uint64_t *nanoseconds);
/* "4096", "64k", "2MB", "1GiB": powers of 1,024 */
must_check struct error *parse_size(const char *text, uint64_t *bytes);
/* Appends "1,2 3"; with RANGES also "0-3". */
must_check struct error *parse_id_list(const char *text, bool ranges, u32_vector *ids);

/* A short text by value, for use as `format_count(n).text` in an argument list. */
struct short_text {
    char text[64];
};

struct short_text format_count(uint64_t count);        /* 1,234,567 */
struct short_text format_duration(double nanoseconds); /* 1.23 s, 45.6 ms */
struct short_text format_bytes(double bytes);          /* 1.23 MiB */
/* 12.3%; never 100% for less than the whole, nor 0% for more than nothing. */
struct short_text format_share(double part, double whole);
