"""A Hugging Face encoder, with its tokenizer, as one module that needs nothing but its own state."""

import json
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from uda_core.errors import InputError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS = 256
PADDING = 0xFF
"""A byte that UTF-8 never uses."""
_TEXTS_AT_ONCE = 8


def check_installed() -> None:
    if not find_spec("transformers"):
        raise InputError("text needs the `text` extra; install it with: pip install 'uda-sweep[text]'")


def download_state(name: str) -> dict[str, Tensor]:
    """The state of a `TextEncoder`, from a model's name on the hub or its folder."""
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    place = str(Path(name).expanduser())
    model = AutoModel.from_pretrained(place, dtype=torch.float32, trust_remote_code=False)
    tokenizer = AutoTokenizer.from_pretrained(place, trust_remote_code=False)
    tokenizer.backend_tokenizer.enable_truncation(min(MOST_TOKENS, tokenizer.model_max_length))
    tokenizer.backend_tokenizer.no_padding()
    config = {key: value for key, value in model.config.to_dict().items() if key != "_name_or_path"}
    texts = {"config": json.dumps(config), "tokenizer": tokenizer.backend_tokenizer.to_str()}
    state = {
        key: torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8) for key, text in texts.items()
    }
    return {**state, **model.state_dict(prefix="model.")}


class TextEncoder(nn.Module):
    """Takes rows of UTF-8 bytes, filled up with `PADDING`, and gives the mean of each text's tokens."""

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        check_installed()
        from tokenizers import Tokenizer
        from transformers import AutoConfig, AutoModel

        super().__init__()
        config, tokenizer = (state[key].numpy().tobytes().decode() for key in ("config", "tokenizer"))
        self.tokenizer = Tokenizer.from_str(tokenizer)
        with torch.random.fork_rng(devices=[]):
            self.model = AutoModel.from_config(
                AutoConfig.for_model(**json.loads(config)), trust_remote_code=False
            )
        self.model.load_state_dict({key.removeprefix("model."): state[key] for key in state if "." in key})
        self.width = int(self.model.config.hidden_size)

    def forward(self, rows: Tensor) -> Tensor:
        texts = [row[row != PADDING].tobytes().decode(errors="ignore") for row in rows.cpu().numpy()]
        tokens = [torch.tensor(self.tokenizer.encode(text).ids or [0], device=rows.device) for text in texts]
        features = torch.empty(len(texts), self.width, device=rows.device)
        # Texts of like length go together, so that little work is spent on padding.
        for group in torch.tensor([*map(len, tokens)]).argsort().split(_TEXTS_AT_ONCE):
            ids = nn.utils.rnn.pad_sequence([tokens[at] for at in group], batch_first=True, padding_value=-1)
            features[group] = self.embed(ids)
        return features

    def embed(self, ids: Tensor) -> Tensor:
        """From rows of tokens, filled up with -1."""
        mask = ids >= 0
        hidden: Tensor = self.model(input_ids=ids.clamp(min=0), attention_mask=mask.long()).last_hidden_state
        return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
