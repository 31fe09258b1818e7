"""Built-in features."""

from harness import hookimpl


@hookimpl
def harness_features() -> dict[str, str]:
    return {
        "bigram": f"{__name__}.ngrams:Bigram",
        "char_count": f"{__name__}.surface:CharCount",
        "column": "harness.api:Column",
        "conllu": f"{__name__}.labels:ConlluColumn",
        "function_content": f"{__name__}.labels:FunctionContent",
        "loudness": f"{__name__}.sound:Loudness",
        "mel": f"{__name__}.sound:Mel",
        "morphology": f"{__name__}.labels:Morphology",
        "pos12": f"{__name__}.labels:Pos12",
        "pos51": f"{__name__}.labels:Pos51",
        "pos7": f"{__name__}.labels:Pos7",
        "position": f"{__name__}.surface:Position",
        "punctuation": f"{__name__}.punctuation:Punctuation",
        "sentence_final": f"{__name__}.punctuation:SentenceFinal",
        "surprisal": f"{__name__}.surprisal:Surprisal",
        "token_count": f"{__name__}.surprisal:TokenCount",
        "tree_depth": f"{__name__}.labels:TreeDepth",
        "trigram": f"{__name__}.ngrams:Trigram",
        "unigram": f"{__name__}.ngrams:Unigram",
        "word_count": f"{__name__}.surface:WordCount",
        "word_length": f"{__name__}.words:WordLength",
        "word_order": f"{__name__}.words:WordOrder",
        "wordfreq": f"{__name__}.frequency:WordFreq",
    }
