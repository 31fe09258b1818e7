"""What a record says of where its numbers came from."""

from harness.keys import digest
from harness.options import described
from harness.plan import Cell
from harness.records import BenchmarkInfo, CellInfo, ModelInfo, SourceInfo, TaskInfo


def describe_cell(cell: Cell) -> CellInfo:
    model, loaded = cell.model, cell.benchmark
    entry = loaded.entry
    sources = {
        (source.path.name, source.sha256): source.official
        for task in loaded.given
        for source in task.sources
    }
    tasks = [
        TaskInfo(
            name=task.name,
            rows=len(task.rows),
            groups=len(set(task.groups)),
            targets=len(task.targets),
            folds=len(task.folds),
            planned=task.planned,
            shuffled=task.protocol.folds.shuffled,
            protocol=described(task.protocol) | {"metric": described(metric), "controls": None},
        )
        for task, metric in zip(loaded.given, loaded.metrics, strict=True)
    ]
    return CellInfo(
        key=cell.key,
        seed=cell.seed,
        reference=cell.reference,
        model=ModelInfo(
            name=model.name,
            key=digest(model.key, sorted(model.layers or ()), model.reading),
            layers=model.layers,
            reading=described(model.reading),
            citation=model.plugin.citation,
            **described(model.plugin),
        ),
        benchmark=BenchmarkInfo(
            name=entry.name,
            key=loaded.comparable,
            protocol=entry.protocol.name,
            overrides=entry.protocol.overrides,
            citation=entry.plugin.citation,
            simulated=any(task.simulated for task in loaded.given),
            sources=[
                SourceInfo(file=file, sha256=sha256, official=official)
                for (file, sha256), official in sources.items()
            ],
            tasks=tasks,
            controls=loaded.controls[0].described(),
            plots=[described(plot) for task in loaded.given for plot in task.plots],
            **described(entry.plugin),
        ),
    )
