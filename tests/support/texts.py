"""Generated reviews, and a tiny encoder for them that needs no download."""

import numpy as np
import torch
from transformers import BertConfig, BertModel, BertTokenizer

MOODS = {"glad": "great fine superb", "sad": "awful poor dull"}
FILLERS = "the this a very is was book pan really quite"


def reviews(thing):
    """Texts with commas, quotes and line breaks, and their classes."""
    random, labels = np.random.default_rng(list(thing.encode())), [*MOODS] * 30

    def review(label):
        moods, fillers = random.choice(MOODS[label].split(), 3), random.choice(FILLERS.split(), 3)
        return f'{" ".join(fillers)} {thing}, "{moods[0]}";\n{moods[1]} {moods[2]}'

    return [*map(review, labels)], labels


def write_encoder(folder):
    words = f"[PAD] [UNK] [CLS] [SEP] [MASK] {FILLERS} {' '.join(MOODS.values())}".split()
    BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    return folder
