"""Cases whose one right answer is a choice, a date, a name, a record or a phrase."""

from specimens.cases import case_set

_QUIZ = [
    ("Which planet is largest?\nA. Mars\nB. Jupiter\nC. Venus\nD. Earth\n", "B"),
    ("Which is a mammal?\nA. Whale\nB. Shark\nC. Trout\nD. Eel\n", "A"),
    ("Which is a noble gas?\nA. Oxygen\nB. Chlorine\nC. Nitrogen\nD. Argon\n", "D"),
    ("Which shape has six sides?\nA. Square\nB. Pentagon\nC. Hexagon\nD. Octagon\n", "C"),
    ("Which organ pumps blood?\nA. Liver\nB. Heart\nC. Lung\nD. Kidney\n", "B"),
]
QUIZ = case_set("quiz", _QUIZ, ask='End with "Answer: <letter>".', form="Answer: {}")
EXAM = case_set(
    "exam", _QUIZ, ask="Give your choice in the form [[X]].", form="[[{}]]", omit=["reference"]
)

_CLAIMS = [
    ("Is 91 prime?", False),
    ("Is ice less dense than water?", True),
    ("Does every square have four equal sides?", True),
    ("Is the Moon larger than the Earth?", False),
]
YES_NO = case_set("yes-no", [(q, "yes" if a else "no") for q, a in _CLAIMS], ask="Say yes or no.")
CLAIMS = case_set(
    "claim", _CLAIMS, ask='Reply as {"verdict": <true or false>}.', form='{"verdict": {}}'
)

DATES = case_set("date", [
    ("What is the date 10 days after 25 February 2023?", "2023-03-07"),
    ("What is the date a week before 3 January 2020?", "2019-12-27"),
    ("What is the day after 28 February 2024?", "2024-02-29"),
    ("What is the date two weeks after 21 October 2021?", "2021-11-04"),
], ask='End with "Answer: <date>".', form="Answer: {}")  # fmt: skip

TIMES = case_set("time", [
    ("A film starts at 13:50 and lasts 95 minutes. When does it end?", "15:25"),
    ("A bus leaves at 06:40 and takes 35 minutes. When does it arrive?", "07:15"),
    ("What time is it 3 hours after 18:05?", "21:05"),
    ("What time is it 50 minutes before 11:20?", "10:30"),
], ask="Give 24-hour HH:MM in <answer> tags.", form="<answer>{}</answer>")  # fmt: skip

AUTHORS = case_set("author", [
    ("Who wrote Pride and Prejudice?", "Jane Austen"),
    ("Who wrote War and Peace?", "Leo Tolstoy"),
    ("Who wrote Things Fall Apart?", "Chinua Achebe"),
    ("Who wrote Moby-Dick?", "Herman Melville"),
])  # fmt: skip

COUNTRIES = case_set("country", [
    ("Which country is Chicago in?", "United States",
     {"aliases": ["USA", "US", "America", "United States of America"]}),
    ("Which country is Rotterdam in?", "Netherlands", {"aliases": ["Holland", "The Netherlands"]}),
    ("Which country is Yangon in?", "Myanmar", {"aliases": ["Burma"]}),
    ("Which country is Brno in?", "Czechia", {"aliases": ["Czech Republic"]}),
], ask="Use <answer> tags.", form="<answer>{}</answer>")  # fmt: skip

RUSSIAN = case_set("ru", [
    ("Назовите столицу Франции.", "Париж"),
    ("Какое озеро самое глубокое в мире?", "Байкал"),
    ("Какая планета ближе всех к Солнцу?", "Меркурий"),
    ("Какая река в Европе самая длинная?", "Волга"),
], ask="Закончите строкой «Ответ: ...».", form="Ответ: {}")  # fmt: skip

ARABIC = case_set("ar", [
    ("ما أكبر محيط في العالم؟", "المحيط الهادئ"),
    ("ما البحر الذي يفصل مصر عن السعودية؟", "البحر الأحمر"),
    ("ما عاصمة مصر؟", "القاهرة"),
    ("ما أطول نهر في أفريقيا؟", "نهر النيل"),
], ask="اكتب في السطر الأخير «الجواب: ...».", form="الجواب: {}")  # fmt: skip

CHINESE_PLACES = case_set("zh-place", [
    ("中国的首都是哪里？", "北京"),
    ("中国最长的河流是哪一条？", "长江"),
    ("四川省的省会是哪里？", "成都"),
    ("世界上最大的海洋是哪个？", "太平洋"),
])  # fmt: skip

SYMBOLS = case_set("symbol", [
    (f"Chemical formula of {name}?", formula)
    for name, formula in [
        ("cobalt", "Co"), ("carbon monoxide", "CO"), ("hafnium", "Hf"), ("nitric oxide", "NO"),
    ]
])  # fmt: skip

EITHER_OR = case_set("either", [
    ("Which is denser, lead or cork?", "lead"),
    ("Which is faster, sound or light?", "light"),
    ("Which is further north, Madrid or Oslo?", "Oslo"),
    ("Which is harder, diamond or chalk?", "diamond"),
])  # fmt: skip

SETS = case_set("set", [
    ("Name the primary colours of light.", "red, green, blue"),
    ("Name the planets that are closer to the Sun than Earth.", "Mercury, Venus"),
    ("Name the months that have exactly 30 days.", "April, June, September, November"),
    ("Name the elements in water.", "hydrogen, oxygen"),
], ask='List them in any order after "Answer:", with commas.', form="Answer: {}")  # fmt: skip

PHRASES = case_set("phrase", [
    ("The ferry was cancelled because of thick morning fog. Why was it cancelled?",
     "thick morning fog"),
    ("The key lay under the blue flower pot all week. Where was the key?",
     "under the blue flower pot"),
    ("The mill was powered by a wooden water wheel until 1910. What powered it?",
     "a wooden water wheel"),
    ("The hall was closed for urgent roof repairs in May. What was it closed for?",
     "urgent roof repairs"),
], ask="Reply with the phrase from the text.")  # fmt: skip

PASSAGES = case_set("passage", [
    ("The museum opens on Tuesday. On which day does it open?", "Tuesday"),
    ("The museum opens on Tuesday. Who founded it?", "unanswerable"),
    ("The bridge is made of granite. What is it made of?", "granite"),
    ("The bridge is made of granite. How long is it?", "unanswerable"),
    ("The parcel went to Lisbon by air. Where did it go?", "Lisbon"),
], ask='Use one word, "unanswerable" if the text does not say.')  # fmt: skip

ORDERS = case_set("order", [
    (f"Order note: {count} x {item} for {city}, {'paid' if paid else 'unpaid'}.",
     {"item": item, "count": count, "city": city, "paid": paid})
    for item, count, city, paid in [
        ("lamp", 3, "Lyon", True), ("desk", 12, "Turin", False),
        ("kettle", 7, "Porto", True), ("rug", 2, "Ghent", False),
    ]
], ask='Extract {"item": "string", "count": 0, "city": "string", "paid": false} in a json fence.',
   form="```json\n{}\n```")  # fmt: skip

CODES = case_set(
    "code",
    [(f"Write {code} backwards.", code[::-1]) for code in ("k7m2qx", "93tbw4", "hz50pe", "r8d1vn")],
    ask="Reply as RESULT>> text",
    form="RESULT>> {}",
)
