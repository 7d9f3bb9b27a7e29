"""The enricher against a Hugging Face BERT with the same weights. Needs `transformers`, and no Spark.

Both name each gap's likeliest item of the whole catalog. The weights are random, since they do not affect
the time. On a GPU, both run in bf16.
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import BertConfig, BertForMaskedLM

from benchmarks.common import parser, print_rows
from benchmarks.data import load
from benchmarks.measure import apart, timed
from nightfill.models.data.arrays import Ints
from nightfill.models.data.eligibility import Eligibility
from nightfill.models.data.gaps import NO_FILLS, Gaps
from nightfill.models.data.interactions import Interactions
from nightfill.models.networks.enricher import Enricher
from nightfill.models.networks.predictor import Predictor
from nightfill.models.networks.tokens import ROLES, Tokens
from nightfill.models.ranking.model import Model
from nightfill.models.ranking.recipe import RECIPES

SIZES = {"paper": {}, "default": {"width": 128, "layers": 1, "heads": 2, "expansion": 2}}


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


def reference(
    enricher: Enricher, data: Interactions, gaps: Gaps, padded: bool = True
) -> Callable[[], Tensor]:
    """One pass for each gap. Its inputs are made in advance, outside its time."""
    bert, length = same_bert(enricher), enricher.recipe.length
    tokens, batches, order = Tokens.for_shoppers(data, enricher.recipe, gaps.user, NO_FILLS), [], []
    for rows, batch in enricher.query_batches(tokens, gaps):
        items = enricher.item_rows.cpu().numpy()[batch.item] * ~batch.asked
        batches.append(
            enricher.tensor(np.stack([items, batch.role, batch.real, batch.asked]).astype(np.int64))
        )
        order.append(enricher.tensor(rows))
    if padded:
        whole = torch.cat([F.pad(batch, (length - batch.shape[2], 0)) for batch in batches], 1)
        batches = whole.split(enricher.inference_tokens // length, 1)

    def answer() -> Tensor:
        best = []
        for items, roles, real, asked in batches:
            places = torch.arange(length - items.shape[1], length, device=items.device)[None]
            states = bert.bert(items, real, roles, places).last_hidden_state
            best.append(bert.cls(states[asked.bool()])[:, 1:].argmax(1) + 1)
        return torch.cat(best)[torch.cat(order).argsort()]

    return answer


def ours(enricher: Enricher, data: Interactions, gaps: Gaps) -> Callable[[], Tensor]:
    def answer() -> Tensor:
        predictor = Predictor(enricher)
        states = predictor.states(data, gaps)
        best = predictor.top_items(states, data, gaps.user, Eligibility.for_fills(data), 1)
        return enricher.item_rows.cpu()[best[:, 0]]

    return answer


def run(side: Callable, shared: bool, arguments: Namespace) -> tuple[Ints, float]:
    """The answers, and the seconds that they took."""
    data = load(arguments.folder, arguments.name)
    users = np.random.default_rng(0).permutation(len(data.user_ids))[: arguments.shoppers]
    recipe = RECIPES["paper"].with_networks(masks_share_a_pass=shared, **SIZES[arguments.size])
    model = Model(recipe, []).to(arguments.device)
    model.extend_vocabulary(data)
    gaps, on_gpu = Gaps.between_sessions(data, users), arguments.device.type == "cuda"
    with torch.no_grad(), torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
        side(model.enricher, data, gaps if on_gpu else gaps[:8])().cpu()  # loads the kernels
        answer = side(model.enricher, data, gaps)
        return timed(lambda: answer().cpu().numpy())


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--size", choices=SIZES, default="paper")
    options.add_argument("--shoppers", type=int, help="time a seeded sample of them")
    given = options.parse_args()
    sides = {
        "BertForMaskedLM": apart(run, reference, False, given),
        "The same, in our batches of like length": apart(run, partial(reference, padded=False), False, given),
        "A pass for each gap": apart(run, ours, False, given),
        "Masks share a pass": apart(run, ours, True, given),
    }
    rows, (expected, slowest) = [], sides["BertForMaskedLM"].result
    for name, ((found, seconds), _, peak) in sides.items():
        same = f"{np.mean(found == expected):.2%}" if name != "Masks share a pass" else ""
        rows.append([name, f"{len(found) / seconds:,.0f}", f"{slowest / seconds:.1f}", f"{peak:.1f}", same])
    print_rows([f"{len(expected):,} gaps", "Gaps a second", "Times as fast", "Host GB", "Same answers"], rows)
    # Random weights leave near ties, which bf16's rounding decides.
    agreement = np.mean(sides["A pass for each gap"].result[0] == expected)
    assert agreement > (0.8 if given.device.type == "cuda" else 0.999), "the answers differ"
