/* Tuning the C library's heap, which a program may do and a library must not. */
#pragma once

/*
 * Puts the first tens of megabytes that are allocated in huge pages, where the system has them.
 * Faulting in small pages takes a quarter of the time of a conversion.
 */
void heap_prefer_huge_pages(void);
