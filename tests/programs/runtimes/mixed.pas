{ Recursion, a case statement, strings and an exception frame, for about a third of a second. }
program mixed;
{$mode objfpc}
uses sysutils;

function fibonacci(n: integer): int64;
begin
  if n < 2 then result := n else result := fibonacci(n - 1) + fibonacci(n - 2);
end;

function work(kind: integer): int64;
begin
  case kind mod 8 of
    0: result := fibonacci(14);
    1: result := length(format('%d and %f', [kind, kind / 3]));
    2: result := length(uppercase(inttostr(kind) + 'text'));
    3: result := strtoint(inttostr(kind));
    4: result := pos('9', floattostr(kind / 7));
    5: result := length(stringreplace(inttostr(kind), '1', 'one', [rfreplaceall]));
    6: result := round(sqrt(kind));
  else
    result := 1;
  end;
end;

var
  i: integer;
  total: int64 = 0;
begin
  for i := 1 to 400000 do
    try
      total := total + work(i);
    finally
      inc(total);
    end;
  writeln(total);
end.
