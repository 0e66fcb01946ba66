//! Sorts random numbers, slowly: `sorting [COUNT]`.

const std = @import("std");

const usual_count = 10_000;

noinline fn insertionSort(numbers: []u32) void {
    for (numbers, 0..) |number, index| {
        var place = index;
        while (place > 0 and numbers[place - 1] > number) : (place -= 1)
            numbers[place] = numbers[place - 1];
        numbers[place] = number;
    }
}

fn median(count: usize) !u32 {
    const numbers = try std.heap.page_allocator.alloc(u32, count);
    defer std.heap.page_allocator.free(numbers);
    var generator = std.Random.DefaultPrng.init(1);
    for (numbers) |*number| number.* = generator.random().int(u32);
    insertionSort(numbers);
    return numbers[count / 2];
}

pub fn main() !void {
    const arguments = std.os.argv[1..];
    const count = if (arguments.len == 0)
        usual_count
    else
        @max(1, try std.fmt.parseInt(usize, std.mem.span(arguments[0]), 10));
    std.debug.print("the median of {d} numbers is {d}\n", .{ count, try median(count) });
}

test "sorts" {
    var numbers = [_]u32{ 3, 1, 2 };
    insertionSort(&numbers);
    try std.testing.expectEqualSlices(u32, &.{ 1, 2, 3 }, &numbers);
}

test "bench:median" {
    std.mem.doNotOptimizeAway(try median(usual_count));
}
