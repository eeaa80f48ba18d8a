"""Cases whose one right answer is a number, a formula or a list of numbers."""

from specimens.cases import case_set

STORIES = case_set("story", [
    ("A baker fills 14 trays with 12 rolls each and sells 95. How many are left?", "73",
     {"working": "First find how many were baked: 14 trays of 12 make 14 * 12 = 168 rolls.\n"
                 "Selling 95 of them leaves 168 - 95 = 73."}),
    ("A tank holds 900 litres and loses 35 a day. How much is in it after 12 days?", "480",
     {"working": "Each day 35 litres drain away, so over 12 days the loss is 420 litres. The tank "
                 "began with 900.\n\nCheck: 420 + 480 = 900, as it should be."}),
    ("Tickets cost $18 for adults and $7 for children. What do 46 adults and 61 children pay?",
     "1255", {"working": "1. Adults: 46 x $18 = $828\n2. Children: 61 x $7 = $427\n"
                         "3. Add the two groups together."}),
    ("A club has 54 members. A third leave, then 5 join. How many are there now?", "41",
     {"working": "Hmm, a third of 54 is 18. That brings the club down to 36 people, and the 5 "
                 "newcomers are counted on top of those who stayed."}),
    ("96 chairs are set out in rows of 12. How many rows are there?", "8",
     {"working": "96 / 12 = <<96/12=8>>8 rows"}),
], ask="Show your working, then give the number after ####.", form="#### {}")  # fmt: skip

TEMPERATURES = case_set("temperature", [
    (f"It is {start} degrees and the temperature falls by {fall}. What is it now?",
     str(start - fall))
    for start, fall in [(4, 19), (31, 8), (-6, 21), (50, 13), (12, 15)]
], ask='End with a line "Answer: <integer>".', form="Answer: {}")  # fmt: skip

PRODUCTS = case_set(
    "product", [(f"{a}*{b}=", a * b) for a, b in [(37, 41), (212, 9), (86, 75), (19, 23), (64, 58)]]
)

POWERS = case_set(
    "power",
    [(f"Compute {a}^{b} exactly.", str(a**b)) for a, b in [(3, 40), (7, 23), (2, 70), (11, 19)]],
    form=r"\boxed{{}}",
)

REMAINDERS = case_set(
    "remainder",
    [(f"What is {a} mod {b}?", str(a % b)) for a, b in [(500, 37), (911, 53), (77, 12), (860, 99)]],
    ask="Put the number between <result> and </result>.",
    form="<result>{}</result>",
    omit=["reference"],
)

CHINESE_SUMS = case_set("zh", [
    (f"书架上有{a}本书，又放上{b}本，现在一共有多少本？", str(a + b),
     {"working": f"把两个数相加：{a}+{b}={a + b}。"})
    for a, b in [(28, 17), (136, 59), (7, 85), (240, 66)]
], ask="最后一行写“答案：”和数字。", form="答案：{}")  # fmt: skip

PRICES = case_set("price", [
    ("What do 3 pens at $4.15 each cost?", "12.45"),
    ("Split a bill of $87.00 among 4 people. What does each pay?", "21.75"),
    ("Take 10% off $64.80. What is left to pay?", "58.32"),
    ("What is the change from $20 after spending $16.93?", "3.07"),
], ask="Give the dollars and cents in <answer> tags.", form="<answer>{}</answer>")  # fmt: skip

CHANCES = case_set("chance", [
    ("One ticket in 8 wins. What is the chance that a given one does?", "0.125"),
    ("A part fails 1 time in 50. What is the chance that two independent ones both do?", "0.0004"),
    ("What is the chance of at least one head in two fair tosses?", "0.75"),
    ("What is the chance of guessing a five-digit code at the first try?", "0.00001"),
    ("3 of 5 socks are red. What is the chance of drawing a red one?", "0.6"),
], ask="Write the exact decimal as [[x]].", form="[[{}]]")  # fmt: skip

ROOTS = case_set(
    "root",
    [(f"Estimate the square root of {n}.", f"{n**0.5:.4f}") for n in (200, 750, 1234, 58, 9001)],
    ask='Anything within 2% is right. End with "Answer: <number>".',
    form="Answer: {}",
)

THIRDS = case_set(
    "third",
    [(f"{a} / {b} as a decimal", repr(a / b)) for a, b in [(10, 3), (22, 7), (5, 6), (100, 9)]],
    ask="(six decimal places are enough)",
)

FRACTIONS = case_set("fraction", [
    ("What is 1/2 + 1/3?", "5/6", {"working": "Over a denominator of 6 this is 3/6 + 2/6."}),
    ("What is 3/4 times 2/7?", "3/14", {"working": "Multiply across to get 6/28, then reduce."}),
    ("What is 2 - 5/8?", "11/8"),
    ("What is 1/5 - 2/3?", "-7/15", {"working": "3/15 - 10/15 falls below zero."}),
], ask=r"Put the fraction in \boxed{}.", form=r"\boxed{{}}")  # fmt: skip

FORMULAS = case_set("formula", [
    ("Simplify the square root of 12.", r"2\sqrt{3}", {"working": r"Note that $12 = 4 \cdot 3$."}),
    ("What is 60 degrees in radians?", r"\frac{\pi}{3}"),
    ("Differentiate $x^3 + x$.", "3x^{2}+1", {"working": "Apply the power rule to each term."}),
    (r"What is $\sin 45^\circ$?", r"\frac{\sqrt{2}}{2}"),
    ("What is $4!$?", "24"),
], ask=r"Put the result in \boxed{}.", form=r"Therefore $\boxed{{}}$.")  # fmt: skip

QUANTITIES = case_set("quantity", [
    ("A train runs at 80 km/h for 3 hours. How far does it go?", "240 km"),
    ("What do six 250 g packets weigh?", "1.5 kg"),
    ("How long do three 15-minute talks take?", "45 min"),
    ("What is the perimeter of a square of side 9 cm?", "36 cm"),
], ask='End with "Answer:", a number and its unit.', form="Answer: {}")  # fmt: skip

SORTING = case_set("sort", [
    (f"Sort in ascending order: {values}.", sorted(values))
    for values in ([42, 7, 19, 88, 3], [15, 61, 24, 9], [70, 12, 55, 31, 96, 48], [8, -2, 5, 0])
], ask="Put the list in <answer> tags.", form="<answer>{}</answer>")  # fmt: skip

FACTORS = case_set("factors", [
    ("Prime factors of 360, with repeats:", "2, 2, 2, 3, 3, 5"),
    ("Prime factors of 98, with repeats:", "2, 7, 7"),
    ("Prime factors of 165, with repeats:", "3, 5, 11"),
    ("Prime factors of 676, with repeats:", "2, 2, 13, 13"),
])  # fmt: skip

EVENS = case_set("evens", [
    (f"List the even numbers in {values}, in order.", [n for n in values if n % 2 == 0])
    for values in ([3, 8, 5, 14], [7, 9, 21], [2, 11, 6, 40], [13, 1, 35, 99], [17, 26])
], ask="Reply with a JSON list, empty if there are none.")  # fmt: skip
