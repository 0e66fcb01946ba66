const std = @import("std");

pub fn build(b: *std.Build) void {
    const module = b.createModule(.{
        .root_source_file = b.path("src/main.zig"),
        .target = b.standardTargetOptions(.{}),
        .optimize = b.standardOptimizeOption(.{}),
    });
    const program = b.addExecutable(.{ .name = "sorting", .root_module = module });
    const tests = b.addTest(.{ .root_module = module });
    b.installArtifact(program);
    b.step("run", "Run the program").dependOn(&b.addRunArtifact(program).step);
    b.step("test", "Run the tests").dependOn(&b.addRunArtifact(tests).step);

    const wick = @import("wick").init(b);
    _ = wick.addProfileStep(program, .{});
    _ = wick.addProfileStep(tests, .{ .name = "profile-test" });
    _ = wick.addBenchStep(module, .{});
}
