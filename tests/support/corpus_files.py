"""Small corpora, written out in each format."""

from harness_plugins.corpora.corpus import Corpus
from harness_plugins.corpora.stream import read_stream

TREES = """\
( (S (NP-SBJ-1 (NNP Ann) (POS 's) (NN dog))
     (VP (VBZ does) (RB n't) (VP (VB bark) (NP (-NONE- *T*-1))))
     (. .)))

(ROOT (NP (`` ``) (JJ well) (HYPH -) (VBN fed) ('' '') (-LRB- -LRB-) ($ $) (CD 5) (-RRB- -RRB-)))
"""
CONLLU = """\
# newdoc id = a
# text = Il parle du chat.
1\tIl\til\tPRON\t_\tNumber=Sing\t2\tnsubj\t_\t_
2\tparle\tparler\tVERB\t_\tNumber=Sing|Tense=Pres\t0\troot\t_\t_
3-4\tdu\t_\t_\t_\t_\t_\t_\t_\t_
3\tde\tde\tADP\t_\t_\t5\tcase\t_\t_
4\tle\tle\tDET\t_\t_\t5\tdet\t_\t_
5\tchat\tchat\tNOUN\t_\tNumber=Sing\t2\tobl\t_\tSpaceAfter=No
5.1\tvu\t_\t_\t_\t_\t_\t_\t_\t_
6\t.\t.\tPUNCT\t_\t_\t2\tpunct\t_\t_

# newdoc id = b
1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\tSpaceAfter=No
1\tdo\tdo\tAUX\t_\t_\t0\troot\t_\t_
2\tn't\tnot\tPART\t_\t_\t1\tadvmod\t_\t_
3\t!\t!\tPUNCT\t_\t_\t1\tpunct\t_\t_
"""
GOLD = """\
#begin document (bc/a); part 000
bc/a 0 0 Dogs NNS (TOP(S(NP*) - - - Ann * (ARG0*) -
bc/a   0 1 bark VBP (VP*) bark 01 - Ann * (V*) -
bc/a 0 2 /. . *)) - - - Ann * * -

bc/a 0 0 Oh XX (TOP* - - - Ann * -
bc/a 0 1 dear XX *) - - - Ann * -

#end document
"""


def read(path, content=None, **options):
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
    return read_stream(Corpus.model_validate({"source": path, **options}), None)
