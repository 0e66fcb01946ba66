/* The man page, made from the command table. */
#pragma once

#include "base/error.h"

must_check struct error *print_man_page(void);
