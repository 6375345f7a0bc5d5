"""One relay under more and more rooms of 5, each with 2 typing."""

from bench.relay import measure_load

if __name__ == "__main__":
    print("| Rooms | Edits a second | CPU µs/edit | Edit p99, ms |\n|---|---|---|---|")
    for rooms in (100, 200, 300, 400):
        figures = measure_load("Troperoom", (rooms, 5, {"load": "typing", "typists": 2, "seconds": 10}))
        print(
            f"| {rooms} | {rooms * 20:,} | {figures['CPU µs/edit']:.0f} | {figures['edit p99 ms']:.0f} |",
            flush=True,
        )
