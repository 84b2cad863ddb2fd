"""The local score's weights. Written by `python -m benchmarks.fit_score`; do not edit.

The labels are a proxy: which messages the active members of IRC channels answered without being
addressed.

Fitted on the public-domain logs of #ubuntu, #ubuntu-uk and #ubuntu-cn
(https://irclogs.ubuntu.com/), and on reply links adapted from Kummerfeld, Gouravajhala, Peper,
Athreya, Gunasekara, Ganhotra, Patel, Polymenakos and Lasecki, "A Large-Scale Corpus for
Conversation Disentanglement", ACL 2019, https://aclweb.org/anthology/papers/P/P19/P19-1374/,
under CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/).
"""

PASS_MARK = 0.00644  # 90% of the answered messages reach it
BIAS = -2.475
WEIGHTS = {
    "messages_since_bot": -0.176,
    "seconds_since_bot": -0.211,
    "exchanges": 0.82,
    "last_exchange": 1.4,
    "speaker_messages": -0.326,
    "question": 0.433,
    "words": 0.103,
    "shared_words": 0.12,
    "reply_to_another": -0.504,
}
