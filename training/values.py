"""Made-up values for the templates' slots."""

import random
import string
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from faker import Faker
from rows import Row, any_of, plain

ENGLISH = ["en_US"] * 6 + ["en_GB", "en_GB", "en_IN", "en_AU", "en_CA", "en_IE", "en_NZ"]
OTHERS = ["de_DE", "fr_FR", "es_ES", "es_MX", "it_IT", "pt_BR", "nl_NL", "pl_PL", "sv_SE", "tr_TR", "fi_FI", "cs_CZ"]
NAMES_ONLY = ["id_ID", "en_PK", "sw", "yo_NG", "en_KE", "ro_RO", "hu_HU", "da_DK"]
# The locales of the slots name_zh and so on, whose names are in other scripts.
SCRIPTS = {"zh": ["zh_CN", "zh_CN", "zh_TW"], "ja": ["ja_JP"], "ko": ["ko_KR"], "ru": ["ru_RU", "ru_RU", "uk_UA"]}
SCRIPTS |= {"ar": ["ar_AA", "ar_SA", "ar_PS", "fa_IR"], "hi": ["hi_IN"], "th": ["th_TH"], "he": ["he_IL"]}
EAST_ASIAN = "Wei Li Chen Wang Zhang Liu Mei Jin Xiao Nguyen Tran Minh Kim Park Ji-woo Min-jun Yuki Sato Tanaka Hiroshi"
ARABIC_FAMILY_NAMES = """الحداد النجار المصري الخطيب العتيبي القحطاني الشمري الزهراني حجازي منصور درويش الحسيني البغدادي
الجبوري العلوي بنعلي بوزيد الطرابلسي خوري شاهين عوض الشريف السيد عثمان سليمان الكعبي المطيري التميمي بركات حمدان"""
FOREIGN_NAMES_IN_ARABIC = (
    "جون ماري ديفيد مايكل سارة بيتر آنا كارلوس جيمس إيما توماس لورا بول إيفان صوفي روبرت",
    "سميث جونسون مولر غارسيا براون ويلسون مارتن روسي تايلور بتروف أندرسون دوبوا كلارك لوبيز",
)
DATES = ["%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%B %d, %Y", "%d %B %Y", "%d.%m.%Y", "%b %d, %Y", "%m-%d-%y"]
PHONES = ["###-###-####", "(###) ###-####", "###.###.####", "+1 ### ### ####", "+44 7### ######", "555-####"]
IDS = [
    "?########",
    "#########",
    "??-######",
    "###-##-###-#",
    "??#######",
    "MRN-######",
    "############",
    "?###-####-####",
]
ORDERS = [
    "######",
    "########",
    "##########",
    "###-#######-#######",
    "ORD-####-#####",
    "INV-######",
    "1Z###??##########",
]
ORDERS += [
    "####-####-####",
    "??-####",
    "###-###-####",
    "#########",
    "################",
    "978-#-###-#####-#",
    "##-#####",
]


class Values:
    def __init__(self, generator: random.Random) -> None:
        self.random = generator
        locales = {*ENGLISH, *OTHERS, *NAMES_ONLY}.union(*SCRIPTS.values())
        self.fakers = {locale: Faker(locale) for locale in sorted(locales)}
        for faker in self.fakers.values():
            faker.random = generator
        us, pick, number = self.fakers["en_US"], generator.choice, generator.randint
        self.makers: dict[str, tuple[str, Callable[[], str]]] = {
            "name": ("PERSON", self.name),
            "first": ("PERSON", lambda: self.name_part("first_name")),
            "last": ("PERSON", lambda: self.name_part("last_name")),
            "address": ("LOCATION", lambda: self.local("address").replace("\n", pick([", ", ", ", "\n", " "]))),
            "street": ("LOCATION", lambda: self.local("street_address").replace("\n", ", ")),
            "city": ("LOCATION", lambda: self.local("city") if number(0, 1) else us.location_on_land()[2]),
            "state": ("LOCATION", lambda: pick([us.state, us.state, us.state_abbr])()),
            "country": ("LOCATION", lambda: pick([us.country(), us.country(), "USA", "United States", "UK"])),
            "postcode": ("LOCATION", lambda: self.local("postcode")),
            "last_as_place": ("LOCATION", us.last_name),
            "phone": ("PHONE_NUMBER", lambda: self.local("phone_number") if number(0, 1) else self.fill(PHONES)),
            "email": ("EMAIL_ADDRESS", lambda: self.local(pick(["free_email", "company_email"]))),
            "ssn": ("US_SSN", lambda: us.ssn().replace("-", pick(["-", "-", "-", " ", ""]))),
            "card": ("CREDIT_CARD", lambda: self.grouped(us.credit_card_number(), pick(["", " ", "-"]))),
            "iban": (
                "IBAN_CODE",
                lambda: self.grouped(self.fakers[pick(OTHERS[:3] + ["en_GB"])].iban(), pick(["", " "])),
            ),
            "id": ("ID", lambda: self.fill(IDS)),
            "password": (
                "SECRET",
                lambda: pick([us.password(number(8, 14)), us.word().title() + self.fill(["##!", "####"])]),
            ),
            "birth": ("DATE_TIME", lambda: self.moment(1940, 2012, pick(DATES))),
            "username": ("USERNAME", lambda: self.local("user_name")),
            "company": ("ORGANIZATION", self.company),
            "date": ("O", lambda: self.moment(2005, 2030, pick(DATES))),
            "timestamp": ("O", lambda: self.moment(2015, 2030, pick(["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S"]))),
            "time": ("O", lambda: self.moment(2015, 2030, pick(["%H:%M", "%I:%M %p", "%H:%M:%S"]))),
            "expiry": ("O", lambda: self.moment(2024, 2032, "%m/%y")),
            "year": ("O", lambda: str(number(1990, 2030))),
            "epoch": ("O", lambda: self.fill(["17########", "16###########"])),
            "age": ("O", lambda: str(number(18, 89))),
            "number": ("O", lambda: str(number(1, 10 ** number(1, 10)))),
            "money": (
                "O",
                lambda: pick(["${:,}", "{:,}.00 EUR", "£{}", "USD {:,}"]).format(number(5, 10 ** number(2, 7))),
            ),
            "order": ("O", lambda: self.fill(ORDERS)),
            "version": ("O", lambda: self.fill(["#.#", "#.##.#", "#.#.#.#", "##.#.#####.###", "#.#.#-rc#"])),
            "hash": ("O", lambda: str(pick([us.uuid4(), us.sha1()[: pick([7, 12, 40])]]))),
            "url": ("O", us.url),
            "job": ("O", us.job),
        }
        self.makers |= {f"name_{code}": ("PERSON", partial(self.native_name, code)) for code in SCRIPTS}

    def make(self, slot: str) -> Row:
        label, maker = self.makers[slot]
        text = maker()
        return plain(text) if label == "O" else Row(text, [(0, len(text), any_of(label))], any_of("O"))

    def local(self, what: str) -> str:
        return str(getattr(self.fakers[self.random.choice(ENGLISH * 2 + OTHERS)], what)())

    def name_part(self, what: str) -> str:
        if self.random.random() < 0.05:
            return self.random.choice(EAST_ASIAN.split())
        return str(getattr(self.fakers[self.random.choice(ENGLISH + OTHERS + NAMES_ONLY)], what)())

    def name(self) -> str:
        first, last, other = self.name_part("first_name"), self.name_part("last_name"), self.name_part("last_name")
        rare = [f"{first} {other[0]}. {last}", f"{first[0]}. {last}", f"{first} {other}-{last}", f"{last}, {first}"]
        return self.random.choice([f"{first} {last}"] * 14 + rare + [f"{first} {last}".upper()])

    def native_name(self, language: str) -> str:
        faker = self.fakers[self.random.choice(SCRIPTS[language])]
        first, last = str(faker.first_name()), str(faker.last_name())
        if language in ("zh", "ko"):
            return last + first
        if language == "ar":
            # Faker's family names are mostly tribes', where most people go by a father's or grandfather's given name.
            father, common = str(faker.first_name_male()), self.random.choice(ARABIC_FAMILY_NAMES.split())
            chains = [f"{first} {father}", f"{first} {common}", f"{first} {father} {common}", f"{first} {last}"]
            foreign = " ".join(self.random.choice(names.split()) for names in FOREIGN_NAMES_IN_ARABIC)
            return self.random.choice([*chains, *chains, f"{first} بن {father}", first, foreign])
        if language == "ja":
            return self.random.choice([last + first, last + first, f"{last} {first}", last])
        return self.random.choice([f"{first} {last}"] * 6 + [f"{last} {first}", first])

    def company(self) -> str:
        us = self.fakers["en_US"]
        kinds = [
            "Bank",
            "Medical Center",
            "Solutions",
            "Insurance",
            "University",
            "Logistics Ltd.",
            "Health",
            "Capital",
        ]
        stem = self.random.choice([us.last_name(), us.word().title() + us.word(), us.color_name()])
        return self.random.choice([self.local("company"), f"{stem} {self.random.choice(kinds)}"])

    def moment(self, first_year: int, last_year: int, layout: str) -> str:
        seconds = self.random.randint((first_year - 1970) * 31_557_600, (last_year - 1970) * 31_557_600)
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).strftime(layout)

    def fill(self, layouts: list[str]) -> str:
        choices = {"#": string.digits, "?": string.ascii_uppercase}
        return "".join(self.random.choice(choices.get(c, c)) for c in self.random.choice(layouts))

    @staticmethod
    def grouped(text: str, separator: str) -> str:
        return separator.join(text[i : i + 4] for i in range(0, len(text), 4))
