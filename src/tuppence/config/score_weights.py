"""The local score's weights. Written by `python -m benchmarks.fit_score`; do not edit.

The labels are a proxy: which messages the active members of IRC channels answered without being
addressed.

Fitted on the public-domain logs of #ubuntu, #ubuntu-uk and #ubuntu-cn
(https://irclogs.ubuntu.com/), and on reply links adapted from Kummerfeld, Gouravajhala, Peper,
Athreya, Gunasekara, Ganhotra, Patel, Polymenakos and Lasecki, "A Large-Scale Corpus for
Conversation Disentanglement", ACL 2019, https://aclweb.org/anthology/papers/P/P19/P19-1374/,
under CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/).
"""

PASS_MARK = 0.00647  # 90% of the answered messages reach it
BIAS = -2.261
WEIGHTS = {
    "messages_since_bot": -0.178,
    "seconds_since_bot": -0.213,
    "exchanges": 0.827,
    "last_exchange": 1.388,
    "speaker_messages": -0.335,
    "question": 0.431,
    "reply_to_another": -0.488,
}
