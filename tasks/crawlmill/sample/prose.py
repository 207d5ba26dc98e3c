"""Made-up articles: nonsense, but English enough to pass the filters and varied enough not to be duplicates."""

import random

SUBJECTS = [
    "dating escort erotic nude lingerie webcam fetish adult",
    "painting gallery sculpture artist canvas exhibition photography sketch",
    "court lawyer police verdict attorney crime judge prosecution",
    "student teacher school university curriculum scholarship classroom career",
    "laptop battery circuit processor charger voltage speaker cable",
    "film album actor episode concert singer movie band",
    "dress makeup jewelry shoes fashion fabric skincare necklace",
    "investor revenue mortgage marketing bank stock insurance business",
    "recipe sauce restaurant cheese oven dessert flavor wine",
    "gameplay puzzle player quest multiplayer dungeon poker console",
    "patient therapy symptom disease doctor treatment clinic diet",
    "century empire archaeology medieval historian war dynasty genealogy",
    "garden kitchen furniture puppy sofa yarn bedroom lawn",
    "steel welding mining factory machinery valve manufacturer pipeline",
    "novel poem author chapter fiction poetry reader book",
    "election senator government vote democracy parliament campaign president",
    "church prayer faith scripture worship bible temple gospel",
    "equation molecule physics theorem experiment species galaxy researcher",
    "friendship marriage wedding parent relationship husband toddler family",
    "browser spreadsheet password email antivirus plugin download app",
    "compiler python function database variable developer library code",
    "league coach tournament football season championship workout team",
    "vehicle engine aircraft brake truck highway railway driver",
    "hotel beach tourist resort itinerary island vacation cruise",
]
WORDS = {
    "A": "careful recent simple unusual older popular quiet modest useful difficult familiar final local early",
    "V": "changes follows supports explains shapes replaces reveals improves surprises resembles needs outlasts",
    "P": "during after before despite throughout without beyond around",
    "T": "winter morning week visit debate decade evening review summer meeting",
    "W": "often rarely usually sometimes slowly clearly still gradually",
}
# Capitals stand for a word of that kind, and N for one of the article's subject.
SENTENCES = [
    "the A N W V the N P the T",
    "every A N that V a N is W A",
    "people with a A N W say the N V their N",
    "P one A T, the A N of the A N W V some N",
    "no N V the A N, and few have A N to show",
    "it is W the A N, not the A N, which V our T",
]


def sentence(rng: random.Random, subject: str) -> str:
    kinds = WORDS | {"N": subject}
    words = "".join(rng.choice(kinds[mark].split()) if mark in kinds else mark for mark in rng.choice(SENTENCES))
    return f"{words.capitalize()}."


def article(rng: random.Random, paragraphs: int = 5) -> str:
    subject = rng.choice(SUBJECTS)
    return "\n\n".join(" ".join(sentence(rng, subject) for _ in range(rng.randint(4, 7))) for _ in range(paragraphs))
