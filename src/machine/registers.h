/* The general registers of both processors, by their DWARF numbers. */
#pragma once

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
enum { X0 = 0, X1 = 1, X8 = 8, X16 = 16, X17 = 17, X19 = 19, FP = 29, LR = 30, SP = 31 };
