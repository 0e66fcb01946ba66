-- Runs compiled traces for as long in each of three frames of the interpreter.
local sin, names, steps = math.sin, {}, {}
for i = 1, 40 do
    names[i] = "a" .. i
    steps[i] = ("a%d = a%d / 2 + sin(a%d)"):format(i, i, i % 40 + 1)
end
-- With so many variables, the trace needs a large frame of its own.
local spill = load(("local sin = ... return function() local %s = %s1 for i = 1, 1000 do %s end " ..
                    "return a1 end"):format(table.concat(names, ","), ("1,"):rep(39),
                                            table.concat(steps, " ")))(sin)

local function work()
    local stop, sum = os.clock() + 0.1, 0
    while os.clock() < stop do
        for i = 1, 100000 do
            sum = sum + i % 7
        end
        sum = sum + spill()
    end
end

work()
coroutine.wrap(work)()
string.gsub("x", ".", work)
