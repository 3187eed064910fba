"""Size-tiered compaction: merge the small blocks that flushes write, few times for each row."""

from collections import defaultdict

from app.predictions.blocks import MOST_BYTES, MOST_ROWS, Block, Log
from app.predictions.frames import concat_frames

#: Blocks up to this share of a full one are always merged.
_SMALL = 1 / 64


def _fill(block: Block) -> float:
    return float(max(block.rows / MOST_ROWS, block.unpacked_size / MOST_BYTES))


def _to_merge(blocks: list[Block]) -> list[Block]:
    """The smallest, for as long as the next is not much larger than those before it together."""
    taken, total = list[Block](), 0.0
    for block in sorted(blocks, key=_fill):
        if total + (fill := _fill(block)) > 1 or (taken and fill > 2 * total + _SMALL):
            if len(taken) > 1:
                break
            taken, total = [], 0.0
        taken.append(block)
        total += fill
    return taken if len(taken) > 1 else []


def compact(log: Log) -> bool:
    """Merge once in each group of blocks. That is enough for one run, so it returns False."""
    alike: dict[object, list[Block]] = defaultdict(list)
    for x in log.blocks("prediction", "labelled", "waiting", "deletion"):
        if not x.is_new and x.shadow is None:
            alike[x.kind, x.version, x.is_shadow, x.day, x.tier].append(x)
    for blocks in filter(None, map(_to_merge, alike.values())):
        log.replace(blocks, log.replacements(blocks[0], concat_frames(map(log.read, blocks))))
    return False
