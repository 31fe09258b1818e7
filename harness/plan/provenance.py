"""What a record says of where its numbers came from."""

from pathlib import Path

from harness.base.digests import digest, file_digest
from harness.base.versions import core_versions
from harness.contracts.readout import Readout
from harness.options.plugin import Plugin, declared_versions, described, plugins_in
from harness.options.source import source_digest
from harness.plan.cells import Cell, leak_check
from harness.records.format import BenchmarkInfo, CellInfo, ModelInfo, SourceInfo, TaskInfo
from harness.suite.entries import ModelEntry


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
            fits_group=task.fits_group and isinstance(metric, Readout),
            labels=tuple(task.targets.named),
            training=len(task.folds[0].train),
            preparation=task.preparation,
            shuffled=task.protocol.folds.shuffled,
            protocol=described(task.protocol) | {"metric": described(metric), "controls": None},
        )
        for task, metric in zip(loaded.given, loaded.metrics, strict=True)
    ]
    fit_on = model.fit_on and model.fit_on.name
    changes = {
        "transforms": model.transforms,
        "texts": model.texts,
        "lags": model.lags,
        "fit_on": fit_on,
    }
    plugins, versions = _plugins(cell), core_versions()
    for plugin in plugins:
        versions |= declared_versions(type(plugin), plugin.use)
    cited = dict.fromkeys(plugin.citation for plugin in plugins)
    return CellInfo(
        key=cell.key,
        versions=versions,
        parts={name: part[:12] for name, part in _parts(cell, plugins).items()},
        citations=[c for c in cited if c not in ("", model.plugin.citation, entry.plugin.citation)],
        seed=cell.seed,
        reference=cell.reference,
        model=ModelInfo(
            name=model.name,
            key=_model_key(model),
            entry={key: described(value) for key, value in changes.items() if value},
            sweep=model.point.sweep,
            variables=dict(model.point.variables),
            layers=model.layers,
            reading=described(model.reading),
            citation=model.plugin.citation,
            sources=_files(model),
            **described(model.plugin),
        ),
        benchmark=BenchmarkInfo(
            name=entry.name,
            key=loaded.comparable,
            sweep=entry.point.sweep,
            variables=dict(entry.point.variables),
            protocol=entry.protocol.name,
            overrides=entry.protocol.overrides + ("train_on",) * bool(entry.train_on),
            citation=entry.plugin.citation,
            card=entry.plugin.data_card(),
            leak_check="".join(each.model.plugin.use for each in leak_check(loaded)),
            simulated=any(task.simulated for task in loaded.given),
            sources=[
                SourceInfo(file=file, sha256=sha256, official=official)
                for (file, sha256), official in sources.items()
            ],
            tasks=tasks,
            domain=loaded.given[0].domain,
            controls=loaded.controls[0].described(),
            plots=[described(plot) for task in loaded.given for plot in task.plots],
            **described(entry.plugin),
        ),
    )


def _files(model: ModelEntry) -> list[SourceInfo]:
    options = [*dict(model.plugin).values(), model.texts and model.texts.path]
    named = [part for each in options for part in (each if isinstance(each, tuple) else [each])]
    return [
        SourceInfo(file=path.name, sha256=file_digest(path), official=None)
        for path in named
        if isinstance(path, Path) and path.is_file()
    ]


def _plugins(cell: Cell) -> list[Plugin]:
    loaded = cell.benchmark
    models = [(each.plugin, each.transforms) for each in (cell.model, cell.model.fit_on) if each]
    controls = [each.plugins for each in loaded.controls]
    return list(plugins_in([models, loaded.entry.plugin, loaded.metrics, controls]))


def _parts(cell: Cell, plugins: list[Plugin]) -> dict[str, str]:
    model, tasks = cell.model, cell.benchmark.given
    edited = {f"source of {p.kind} {p.use}": source_digest(type(p)) for p in plugins}
    return {
        **{name: code for name, code in edited.items() if code},
        "model's options or weights": model.key,
        "layers": digest(sorted(model.layers or ())),
        "transforms": digest(model.transforms, *model.lags),
        "reading": digest([task.protocol.reading.changed(model.reading) for task in tasks]),
        **cell.benchmark.parts,
    }


def _model_key(model: ModelEntry) -> str:
    changes = model.transforms, model.texts, model.fit_on and _model_key(model.fit_on)
    return digest(model.key, sorted(model.layers or ()), model.reading, changes, *model.lags)
