cmake_minimum_required(VERSION 3.20)
project(primes C)

add_executable(primes primes.c)

enable_testing()
add_test(NAME small COMMAND primes 100)
set_tests_properties(small PROPERTIES PASS_REGULAR_EXPRESSION "^25 primes")
add_test(NAME bench:count COMMAND primes 1000000)

# The project also builds for those who lack wick.
find_package(wick 0.1 QUIET)
if(wick_FOUND)
  wick_add_profile_target(profile COMMAND primes 2000000)
  wick_add_profile_target(flame COMMAND primes 2000000 OPTIONS --title "Counting primes"
                          OUTPUT flame.svg)
endif()
