"""The enricher against a Hugging Face BERT with the same weights. Needs `transformers`, and no Spark.

Both name each gap's likeliest item of the whole catalog. The weights are random, since they do not affect
the time. On a GPU, both run in bf16.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from transformers import BertConfig, BertForMaskedLM

from benchmarks.common import parser, print_rows
from benchmarks.data import load
from nightfill.models.gaps import NO_FILLS, Gaps
from nightfill.models.log import Log
from nightfill.models.model import Model
from nightfill.models.networks.enricher import Enricher
from nightfill.models.networks.reader import Reader
from nightfill.models.networks.tokens import ROLES, Tokens
from nightfill.models.recipe import RECIPES

SIZES = {"paper": {}, "default": {"width": 128, "layers": 1, "heads": 2, "expansion": 2}}
LOGIT_ROWS = {"cpu": 256, "cuda": 8192}


def same_bert(enricher: Enricher) -> BertForMaskedLM:
    recipe, encoder = enricher.recipe, enricher.encoder
    config = BertConfig(
        vocab_size=len(enricher.items),
        hidden_size=recipe.width,
        num_hidden_layers=recipe.layers,
        num_attention_heads=recipe.heads,
        intermediate_size=recipe.width * recipe.expansion,
        hidden_act="relu",
        max_position_embeddings=recipe.length,
        type_vocab_size=ROLES,
    )
    bert = BertForMaskedLM(config).eval().to(enricher.items.device)
    inputs, head = bert.bert.embeddings, bert.cls.predictions
    inputs.word_embeddings.weight = head.decoder.weight = enricher.items
    inputs.position_embeddings.weight = nn.Parameter(encoder.positions.flip(0))
    inputs.token_type_embeddings.weight, inputs.LayerNorm = enricher.roles, encoder.entry[0]
    head.transform = nn.Identity()  # the enricher has none
    for theirs, ours in zip(bert.bert.encoder.layer, encoder.blocks, strict=True):
        attention = theirs.attention.self
        thirds = ours.project.weight.chunk(3), ours.project.bias.chunk(3)
        for layer, weight, bias in zip(
            (attention.query, attention.key, attention.value), *thirds, strict=True
        ):
            layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
        theirs.attention.output.dense, theirs.attention.output.LayerNorm = ours.mix, ours.first_norm
        theirs.intermediate.dense, theirs.output.dense = ours.feed_forward[0], ours.feed_forward[2]
        theirs.output.LayerNorm = ours.second_norm
    return bert


def reference(enricher: Enricher, log: Log, gaps: Gaps) -> Callable[[], Tensor]:
    """One padded pass for each gap. Its inputs are made in advance, outside its time."""
    bert, length = same_bert(enricher), enricher.recipe.length
    table = np.zeros((4, len(gaps), length), np.int64)
    for rows, batch in enricher.questions(
        Tokens.for_shoppers(log, enricher.recipe, gaps.user, NO_FILLS), gaps
    ):
        items = enricher.item_rows.cpu().numpy()[batch.item] * ~batch.asked
        table[:, rows, -batch.item.shape[1] :] = items, batch.role, batch.real, batch.asked
    batches = enricher.tensor(table).split(enricher.inference_tokens // length, 1)

    def answer() -> Tensor:
        best = []
        for items, roles, real, asked in batches:
            states = bert.bert(items, attention_mask=real, token_type_ids=roles).last_hidden_state
            best.append(bert.cls(states[asked.bool()])[:, 1:].argmax(1) + 1)
        return torch.cat(best)

    return answer


def ours(enricher: Enricher, log: Log, gaps: Gaps) -> Callable[[], Tensor]:
    def answer() -> Tensor:
        reader = Reader(enricher, log)
        states = reader.states(gaps).split(LOGIT_ROWS[enricher.items.device.type])
        return enricher.item_rows[torch.cat([reader.logits(rows).argmax(1) for rows in states])]

    return answer


def timed(answer: Callable[[], Tensor], device: torch.device) -> tuple[Tensor, float]:
    with torch.no_grad(), torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"):
        if device.type == "cuda":
            answer().cpu()  # loads the kernels
        started = time.perf_counter()
        return answer().cpu(), time.perf_counter() - started


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--size", choices=SIZES, default="paper")
    options.add_argument("--shoppers", type=int, help="time a seeded sample of them")
    arguments = options.parse_args()
    events = load(arguments.folder, arguments.name)
    users = np.random.default_rng(0).permutation(len(events.user_ids))[: arguments.shoppers]
    asked = Gaps.between_sessions(events, users)
    enrichers = []
    for shared in (False, True):
        paper = RECIPES["paper"].with_networks(masks_share_a_pass=shared, **SIZES[arguments.size])
        model = Model(replace(paper, sasrec=RECIPES["paper"].sasrec), []).to(arguments.device)
        model.take_in(events)
        enrichers.append(model.enricher.eval())
    expected, slowest = timed(reference(enrichers[0], events, asked), arguments.device)
    rows = [["BertForMaskedLM", f"{len(asked) / slowest:,.0f}", "1.0", ""]]
    for name, enricher in zip(("A pass for each gap", "Masks share a pass"), enrichers, strict=True):
        found, seconds = timed(ours(enricher, events, asked), arguments.device)
        same = "" if enricher.recipe.masks_share_a_pass else f"{(found == expected).float().mean():.2%}"
        rows.append([name, f"{len(asked) / seconds:,.0f}", f"{slowest / seconds:.1f}", same])
    print_rows([f"{len(asked):,} gaps", "Gaps a second", "Times as fast", "Same answers"], rows)
