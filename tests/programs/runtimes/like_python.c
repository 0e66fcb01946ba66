/* As much of CPython 3.MINOR as wick needs to recognise it. STATED is the start of _PyRuntime. */
#ifndef STATED
#define STATED 1
#endif

unsigned long _PyRuntime[] = {STATED};

#if MINOR >= 11
const unsigned long Py_Version = 0x030001f0 | MINOR << 16;
#else
void PyCMethod_New(void)
{
}
#endif

__attribute__((cold)) void fail(void);

int _PyEval_EvalFrameDefault(volatile int *code)
{
    while (*code++)
        if (*code < 0)
            fail();
    return *code;
}

int PyEval_EvalCode(int *code)
{
    return _PyEval_EvalFrameDefault(code) + 1;
}
