// Waits once for each of C++'s locks, beside threads that wait for none. Prints as known_locks.c
// does.
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <latch>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>
#include <unistd.h>

using namespace std::chrono;

namespace shop
{
std::mutex orders;
std::timed_mutex stock;
std::shared_mutex prices;

template <class Lock, class Take>
[[gnu::noinline]] void hold(const char *name, Lock &lock, Take take)
{
    std::unique_lock guard(lock);
    std::latch started(1);
    long waited;
    std::thread waiter([&] {
        started.count_down();
        auto began = steady_clock::now();
        take();
        waited = nanoseconds(steady_clock::now() - began).count();
    });
    started.wait();
    std::this_thread::sleep_for(100ms);
    guard.unlock();
    waiter.join();
    std::printf("%s %ld 1 %ld %p\n", name, waited, waited, static_cast<void *>(&lock));
}
} // namespace shop

int main()
{
    std::mutex idle;
    std::condition_variable work;
    std::latch two(2); // the value that a contended mutex has
    std::binary_semaphore none(0);
    std::promise<void> never;
    std::thread([&] {
        std::unique_lock guard(idle);
        work.wait(guard);
    }).detach();
    std::thread([&] { two.wait(); }).detach();
    std::thread([&] { none.acquire(); }).detach();
    std::thread([&] { never.get_future().wait(); }).detach();
    shop::hold("shop::orders", shop::orders, [] { std::lock_guard guard(shop::orders); });
    shop::hold("shop::stock", shop::stock, [] { std::unique_lock guard(shop::stock, 100s); });
    shop::hold("shop::prices", shop::prices, [] { std::shared_lock guard(shop::prices); });
    std::fflush(stdout);
    _exit(0);
}
