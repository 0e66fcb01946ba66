/*
 * Stands in for the malloc family and C++'s operators. Each function counts the call and passes it
 * on to the allocator that the program would have used, which alone decides what it returns.
 */
#pragma once

/* Finds that allocator. It may have been needed already, by the loader or by a constructor. */
void find_allocator_functions(void);
