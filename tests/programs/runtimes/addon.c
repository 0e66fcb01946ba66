/*
 * A node add-on, whose `grind` works for a while and then calls its argument. Node-API is stable,
 * so its few functions are declared here, and no headers are needed.
 */
#include <stddef.h>

typedef void *handle;
int napi_get_cb_info(handle env, handle info, size_t *count, handle *arguments, handle *self,
                     void **data);
int napi_call_function(handle env, handle self, handle function, size_t count, handle *arguments,
                       handle *result);
int napi_create_function(handle env, const char *name, size_t length,
                         handle (*function)(handle, handle), void *data, handle *result);
int napi_set_named_property(handle env, handle object, const char *name, handle value);

/* It uses the frame pointer for a number, as code that is built without one may. */
__attribute__((noinline)) static void grind_in_c(void)
{
    for (volatile int i = 0; i < 300000; i++) {
#ifdef __x86_64__
        __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#endif
    }
}

static handle grind(handle env, handle info)
{
    size_t count = 1;
    handle callback, self, result;
    napi_get_cb_info(env, info, &count, &callback, &self, NULL);
    grind_in_c();
    napi_call_function(env, self, callback, 0, NULL, &result);
    return result;
}

handle napi_register_module_v1(handle env, handle exports)
{
    handle function;
    napi_create_function(env, "grind", 5, grind, NULL, &function);
    napi_set_named_property(env, exports, "grind", function);
    return exports;
}
