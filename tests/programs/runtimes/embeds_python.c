/* Calls Python, which calls back into C, on a thread that Python did not start. */
#include <Python.h>
#include <pthread.h>

static PyObject *grind_in_c(PyObject *self, PyObject *unused)
{
    (void)self, (void)unused;
    for (volatile int i = 0; i < 100000; i++)
        continue;
    Py_RETURN_NONE;
}

static void *run_script(void *script)
{
    static PyMethodDef method = {"grind", grind_in_c, METH_NOARGS, NULL};
    PyGILState_STATE state = PyGILState_Ensure();
    PyModule_AddObject(PyImport_AddModule("__main__"), "grind", PyCFunction_New(&method, NULL));
    int failed = PyRun_SimpleString(script);
    PyGILState_Release(state);
    return failed ? script : NULL;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    void *failed;
    Py_Initialize();
    PyEval_SaveThread();
    return count != 2 || pthread_create(&thread, NULL, run_script, arguments[1]) ||
           pthread_join(thread, &failed) || failed;
}
