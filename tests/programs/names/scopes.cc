// Inlined functions of each kind of scope, some of which get no linkage name.
volatile unsigned long sink;

#define INLINE inline __attribute__((always_inline))

namespace shapes
{
template <typename Signature> struct Slot {
    static INLINE void fire(unsigned long round)
    {
        sink = sink * 31 + round;
    }
};

namespace
{
struct Hidden {
    INLINE void operator()(unsigned long round) const
    {
        Slot<int(char)>::fire(round);
    }
};
} // namespace

__attribute__((noinline)) void draw(unsigned long rounds)
{
    auto step = [](unsigned long round) __attribute__((always_inline))
    {
        Hidden()(round);
    };
    for (unsigned long round = 0; round < rounds; round++)
        step(round);
}
} // namespace shapes

int main(int count, char **)
{
    shapes::draw(static_cast<unsigned long>(count));
}
