#include "symbol/demangle.h"
#include "support/unit.h"

static void check(const char *symbol, const char *expected)
{
    cleanup_buffer struct buffer name = {0};
    demangle_append(&name, symbol, strlen(symbol));
    assert_string_equal(buffer_string(&name), expected);
}

TEST(mangled_names_lose_their_parameters_and_hashes)
{
    check("_ZNK3foo3barEi", "foo::bar");
    check("_ZN3foo3barEi.isra.0.cold", "foo::bar");
    check("_Z3maxIiET_S0_S0_", "max<int>");
    check("_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work");
    check("_ZNK1AclEv", "A::operator()");
    check("_ZN1AlsEi", "A::operator<<");
    check("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()");
    check("_ZN4SlotIFiPKcEE4fireEv", "Slot<int (char const*)>::fire");
    check("_ZThn8_N1A1fEi", "non-virtual thunk to A::f");
    check("_Znwm@@GLIBCXX_3.4", "operator new");
    check("_Znwm@plt", "operator new@plt");
    check("_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.77", "core::ptr::drop_in_place");
    check("_RNvNtCs1234_4demo4work5outer", "demo::work::outer");
}

TEST(names_that_another_tool_demangled)
{
    check("foo::bar(int) const &", "foo::bar");
    check("foo(void (*)(int), char) [clone .cold]", "foo");
    check("A::operator()(int) const", "A::operator()");
    check("cooperator()", "cooperator");
    check("(anonymous namespace)::work(int)", "(anonymous namespace)::work");
    check("f(int)::{lambda(int)#1}::operator()(int) const", "f(int)::{lambda(int)#1}::operator()");
    check("memcpy@GLIBC_2.2.5", "memcpy");
    check("_$LT$$RF$$u27$a$u20$T$u20$as$u20$core..Debug$GT$::fmt::h0123456789abcdef",
          "<&'a T as core::Debug>::fmt");
    check("demo::main::_$u7b$$u7b$closure$u7d$$u7d$", "demo::main::{{closure}}");
    check("Ljava/util/Map$Entry;.get([BI)Ljava/lang/Object;", "Ljava/util/Map$Entry;.get");
    check("long Spin.churn(long)", "long Spin.churn");
}

TEST(other_names_stay_whole)
{
    static const char *const names[] = {
        "",
        "_Znonsense",
        "_Reset",
        "A::operator()",
        "Slot<int (double, long)>::reset",
        "std::function<void (int)>",
        "main.(*server).handle.func1",
        "type:.eq.[2]main.(T)",
        "(garbage collector)",
        "StubRoutines (1)",
        "RegExp:^a(b|c)",
        "JS:*run /app/node_modules/@scope/x.js:3:9",
        "example.com/lib@v2",
        "Async$consume",
        "foo.isra.0",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        check(names[i], names[i]);
}

TEST(a_long_symbol_is_demangled_but_an_explosive_one_is_not)
{
    cleanup_buffer struct buffer symbol = {0};
    cleanup_buffer struct buffer expected = {0};
    buffer_append_string(&symbol, "_ZN");
    for (int i = 0; i < 300; i++) {
        buffer_append_string(&symbol, "4part");
        buffer_append_string(&expected, i ? "::part" : "part");
    }
    buffer_append_string(&symbol, "Ev");
    check(buffer_string(&symbol), buffer_string(&expected));

    /* Each template argument holds the one before it twice. */
    buffer_clear(&symbol);
    buffer_append_string(&symbol, "_Z1fI1AIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        buffer_printf(&symbol, "S0_IS%c_S%c_E", *digit, *digit);
    buffer_append_string(&symbol, "Evv");
    check(buffer_string(&symbol), buffer_string(&symbol));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mangled_names_lose_their_parameters_and_hashes),
        cmocka_unit_test(names_that_another_tool_demangled),
        cmocka_unit_test(other_names_stay_whole),
        cmocka_unit_test(a_long_symbol_is_demangled_but_an_explosive_one_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
