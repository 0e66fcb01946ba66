//! Calls into the standard library, whose functions Zig's own linker leaves out of its index.
const std = @import("std");

pub fn main() !void {
    var text: [32]u8 = undefined;
    _ = try std.fmt.bufPrint(&text, "{d}", .{std.hash.Wyhash.hash(0, "wick")});
}
