# Times Tsetlin.jl for tsetlin_jl.py, which gives the arguments and the files.
# It prints Julia's version, then the seconds of training and of prediction: first without the
# library's `index` option, and then with it. One seed gives the same model either way.

using Random

include(ARGS[1])
using .Tsetlin: TMClassifier, TMInput, predict, train!

const FOLDER = ARGS[2]
const N_CLAUSES, T, S, L, LF, INCLUDE_LIMIT, ONE_TEAM, N_BITS, EPOCHS, SEED =
    parse.(Int, ARGS[3:end])

function read_rows(name)
    rows = TMInput[]
    open(joinpath(FOLDER, name)) do file
        while !eof(file)
            push!(rows, TMInput(undef, N_BITS))
            read!(file, rows[end].chunks)
        end
    end
    return rows
end

function measure(machine, x, y, x_test, epochs, index)
    GC.gc()
    train_s = @elapsed for _ in 1:epochs
        train!(machine, x, y; index)
    end
    predict_s = @elapsed predicted = predict(machine, x_test; index)
    return train_s, predict_s, predicted
end

function main()
    x, x_test = read_rows("x_train"), read_rows("x_test")
    y = read(joinpath(FOLDER, "y_train"))
    n_clauses = N_CLAUSES
    if ONE_TEAM == 1  # Boolean labels choose that mode, which counts the clauses of one side
        y, n_clauses = Vector{Bool}(y), N_CLAUSES ÷ 2
    end
    build() = TMClassifier(x[1], y, n_clauses, T, S, L, LF; include_limit=INCLUDE_LIMIT)
    println(VERSION)
    for index in (false, true)
        measure(build(), x[1:1], y[1:1], x[1:1], 1, index)  # compiles, off the clock
        Random.seed!(SEED)
        train_s, predict_s, predicted = measure(build(), x, y, x_test, EPOCHS, index)
        println(train_s, " ", predict_s)
        write(joinpath(FOLDER, "predicted"), Vector{UInt8}(predicted))
    end
end

main()
