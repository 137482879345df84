"""The words by which people greet, ask and cast roles, in the most used languages.

Each list is regular expressions in lower case, parted by commas, so none may hold a comma.
A language that is missing here still gets titles, from its question marks and first sentences.
"""

import re

# The scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD_END = rf"(?:(?![\w\u0900-\u097f]|['-]\w)|(?<=[{UNSPACED}]))"


def _any_of(phrases: str) -> str:
    """Longer phrases first, grouped by their first letter so that most are never tried."""
    by_letter: dict[str, list[str]] = {}
    others = []
    for phrase in sorted(map(str.strip, phrases.split(",")), key=len, reverse=True):
        if phrase[0].isalpha() and phrase[1:2] not in ("?", "+", "*", "{"):
            by_letter.setdefault(phrase[0], []).append(phrase[1:])
        else:
            others.append(phrase)
    groups = [f"{letter}(?:{'|'.join(rests)})" for letter, rests in by_letter.items()]
    return f"(?:{'|'.join(groups + others)})"


def _whole(phrases: str) -> str:
    return _any_of(phrases) + _WORD_END


def folded(text: str) -> str:
    """As the lists are written, and of the same length."""
    return text.replace("İ", "i").replace("’", "'").lower()


GREETING = _whole("""
    hi+, he+y+a?, hel+o+, hiya, howdy, yo, greetings, good (?:morning|afternoon|evening|day|night),
    gm, morning, hola, buenas(?: tardes| noches)?, buenos d[ií]as, ol[aá], oi, bom dia, boa tarde,
    boa noite, bonjour, bonsoir, salut, coucou, hallo, guten (?:morgen|tag|abend), moin, servus,
    ciao, salve, buongiorno, buonasera, hoi, goede(?:morgen|middag|navond|ndag), grüß gott, sveiki,
    tere, terve, labas, dobar dan, здравей(?:те)?, kumusta, வணக்கம், hej, hei, moi, ahoj, dobrý den,
    cześć, czesc, witam, witaj, dzień dobry, szia, bună(?: ziua)?, merhaba, selam, günaydın, привет,
    приветствую, здравствуй(?:те)?, добрый (?:день|вечер), доброе утро, привіт, вітаю, добрий день,
    доброго дня, γεια(?: σου| σας)?, καλημέρα, שלום, היי, مرحبا?ً?, [أا]هلا?ً?, السلام عليكم,
    صباح الخير, مساء الخير, سلام, درود, नमस्ते, नमस्कार, हेलो, namaste, নমস্কার, halo, hai,
    selamat (?:pagi|siang|sore|malam), (?:xin )?chào, สวัสดี(?:ครับ|ค่ะ)?, habari, jambo,
    [你您]好[啊呀吗嗎]?, 嗨, 哈[喽囉], 早上好, 下午好, 晚上好, 早安, こんにちは, こんばんは,
    おはよう(?:ございます)?, はじめまして, 안녕(?:하세요|하십니까)?
""")

ADDRESSEE = _whole("""
    there, again, all, everyone, team, guys, folks, (?:my )?friend, buddy, mate, sir, bot, ai,
    assistant, agent, chat ?gpt, gpt, claude, gemini, amigo, a todos, a tutti, à tous, zusammen,
    bạn
""")

PLEASANTRY = _whole(r"""
    how (?:are|r) (?:you|u)(?: doing)?(?: today)?, how(?:'s| is) (?:it going|your day), what'?s up,
    sup,
    (?:i )?hope (?:you|all|this|everything)\b[\w' ]*? (?:well|good|great|fine|ok|okay|day|week),
    nice to meet you, (?:are )?you there, (?:is )?any(?:one|body) (?:there|here), who are you,
    what can you do, (?:many )?thanks?(?: you)?(?: so much| a lot)?(?: in advance)?, thx, please,
    sorry(?: to bother you)?, excuse me, ok(?:ay)?, yes, no, sure, great, cool, hm+, test(?:ing)?,
    ping, start, bye, (?:please )?help(?: me)?(?: please)?, (?:a )?quick (?:question|one),
    (?:can|could|would|will) (?:you|u) (?:please )?help(?: me)?(?: out)?(?: with something)?,
    i (?:need|want) (?:some |your )?(?:help|advice)(?: with something)?,
    (?:i have|i've got|i got) an? (?:\w+ )?(?:question|problem)(?: for you)?,
    (?:can|may) i ask(?: you)? (?:something|a question), welcome(?: back| to [\w' ]+(?=!))?,
    (?:how|what) (?:can|may) i (?:help|assist|do for)(?: you)?(?: with)?(?: today)?, qu[eé] tal,
    c[oó]mo est[aá]s?, (?:muchas )?gracias, tengo una (?:pregunta|duda), ayuda,
    (?:me )?puedes ayudar(?:me)?, necesito ayuda, tudo bem, obrigad[oa], (?:você )?pode me ajudar,
    (?:comment )?[çc]a va, comment (?:vas-tu|allez-vous), merci, j'ai une question,
    (?:peux-tu|pouvez-vous) m'aider, wie geht(?:'?s| es)(?: dir| ihnen)?, danke,
    ich habe eine frage, kannst du mir helfen, hilfe,
    (?:espero que|j'espère que|ich hoffe|spero|надеюсь)[^.!?]*? (?:bien|bem|gut|bene|хорошо),
    ich brauche hilfe, j'ai besoin d'aide, preciso de ajuda, (?:мне )?нужна помощь,
    come (?:stai|va), grazie, ho una domanda, hoe gaat het, bedankt, jak się masz, dziękuję,
    mam pytanie, nasılsın, teşekkürler, как дела, спасибо, помоги(?:те)?(?: мне)?,
    (?:у меня )?(?:есть )?вопрос, тест, як справи, дякую, كيف حالك, شكرا?ً?, خوبی, آپ کیسے ہیں,
    (?:आप )?कैसे (?:हो|हैं), धन्यवाद, apa kabar, terima kasih, cảm ơn, 在[吗嗎], [谢謝][谢謝],
    你是[谁誰], 我有一?[个個][问問][题題], [测測][试試], お?元気ですか, ありがとう(?:ございます)?,
    よろしくお願いします, すみません, 質問があります, テスト, 감사합니다
""")

# Words that open a sentence and add nothing.
FILLER = re.compile(
    _whole("""
    in this (?:chat|conversation), take a deep breathe?, кратко, think step.by.step, picture this,
    so, now, today(?= i), also, and, but, then, well, anyway, basically, just, first, finally, btw,
    kindly, теперь, итак, предположим, допустим, скажи(?:те)?(?: а)?, por favor,
    s'il (?:te|vous) pla[iî]t, bitte, per favore, proszę, lütfen, пожалуйста, будь ласка
    """)
)

# Words that announce a request, and that a title can do without.
LEAD_IN = re.compile(
    _whole(r"""
    please, pls, (?:can|could|would|will) (?:you|u)(?: mind| be able to)?, do you know,
    i(?: was|'m| am) (?:just )?(?:wondering|hoping|curious)(?: if| whether)?(?: you (?:could|can))?,
    i(?:'d| would)? (?:really )?(?:want|need|like|love)(?: for)?(?: you)? to(?: know| ask)?,
    i(?:'?d| would)? (?:want|need|like|love)(?: some| your)? (?:help|advice)(?: with| on| to| in)?,
    i(?:'m| am) (?:trying to|looking (?:for|to)), i (?:need|want|have to|wish to),
    (?:want|need) to, i(?:'d| would) like,
    (?:help|assist) me(?: to| with| in)?, try to,
    (?:tell|show|teach|suggest) me(?= how| what| why| about), let'?s,
    (?:your|the) (?:task|job|goal)(?: now| today)? (?:is|will be) to, you (?:need|have) to,
    you are (?:tasked with|to), my question is, i have an? (?:\w+ )?question (?:about|on|regarding),
    (?:question|task|q)(?= ?:), (?:me )?(?:puedes|podrías)(?: decirme)?, me preguntaba si, necesito,
    m'aider à, quiero, me gustaría, ay(?:úda|udar)me a, (?:você )?(?:pode|poderia)(?: me)?,
    preciso(?: de)?, gostaria de(?: saber)?, (?:peux|pourrais)-tu, (?:pouvez|pourriez)-vous,
    est-ce que tu peux, j'aimerais, je (?:voudrais|veux|cherche),
    je me demandais si(?: tu pouvais| vous pouviez)?, mi chiedevo se, ik vroeg me af of,
    ich wollte fragen(?:.? ob)?, chciał[ao]?bym, i(?:'m| am) writing to(?: ask)?, j'ai besoin de,
    (?:kannst|könntest) du(?: mir)?, (?:können|könnten) sie(?: mir)?, ich (?:möchte|brauche|will),
    (?:mi )?(?:puoi|potresti), vorrei, kun je, czy możesz, (?:ты )?можешь(?: ли ты)?,
    помоги(?: мне)?, (?:мне )?(?:нужно|надо), (?:я )?хочу(?:.? чтобы [тв]ы)?,
    (?:тебе|нам) (?:нужно|надо), требуется, необходимо, твоя задача(?: состоит в том.? чтобы)?,
    прошу, подскажи(?:те)?, допоможи, هل يمكنك, أريد, لطفا, कृपया, tolong, hãy, [请請][问問你]?,
    (?:你能|能不能|可以)?[帮幫]我
    """)
)

# Words that say who the assistant or the user is.
ROLE = re.compile(
    _whole(r"""
    (?:if )?you(?:'?re| are| were|'?ll be| will be)(?! (?!acting|going)\w+ing| given)(?: an?| the)?,
    you(?!'re| are| have an? )(?:'?ll)?, i(?:'m| am) an?(?= \w), be an?, consider yourself, your,
    as an?, pretend(?: to be)?, (?:act(?:ing)?|behav\w+)(?: only)? (?:as|like)(?: an?| the)?,
    below is an instruction, (?:imagine|suppose|assume)(?: that)? (?:you|you're|yourself),
    role ?-?play, from now on, role,
    (?:assume|take on|take|play|adopt) the (?:role|persona)(?: of)?,
    ignore (?:all|previous|the), system, eres, actúa como, você é, (?:aja|atue) como, tu es,
    vous êtes, agis (?:comme|en), du bist, sie sind, sei un[ao]?, agisci come, je bent, jesteś, sen,
    du [äe]r, jsi, olet, ești, ты, вы, ти, представь(?:те)?(?: себ[ея]|.? что ты), твоя роль,
    (?:побудь|выступи\w*) в (?:роли|качестве), zachowuj się jak, giả sử bạn là, действуй как,
    [أا]نت, تصرف, आप एक, kamu adalah, bạn là, [你您](?:现在|現在)?是, 假[设設如]你, 作[为為]一,
    扮演, あなたは, 당신은, 너는
    """)
)

# Words that open good wishes, thanks or an introduction.
COURTESY = re.compile(
    _whole("""
    my name is, dear (?:ai|assistant|team|sir), (?:thanks|thank you|sorry|apologies) (?:for|if),
    i (?:hope|trust), hope (?:you|your|all|this), espero, j'espère, ich hoffe, spero, ik hoop,
    (?:jag )?hoppas, (?:jeg )?håb?p?er, mam nadzieję, doufám, umarım, (?:я )?надеюсь, сподіваюс[яь],
    أتمنى, آمل, امیدوارم, आशा है, semoga, hy vọng, 希望[你您]
    """)
)

_QUESTION_WORD = """
    how, why, what, what's, whats, which, who, where, is there, cómo, por qué, qué, cuál, comment,
    pourquoi, quel(?:le)?s?, wie, warum, welche[rs]?, perché, hoe, waarom, jak, dlaczego, как,
    почему, зачем, где, сколько, як, чому, كيف, لماذا, bagaimana
"""
# Russian verbs are known by their endings.
_VERB = """
    re-write, change, continue, simulate, put together, write, rewrite, create, make(?! sure), give,
    provide, generate, explain, describe, list, show, tell, find, fix, debug, help, build, design,
    develop, implement, draft, compose, plan, suggest, recommend, compare, summari[sz]e, translate,
    convert, calculate, compute, solve, prove, derive, analy[sz]e, review, check, proofread, edit,
    correct, improve, shorten, simplify, optimi[sz]e, refactor, rephrase, reword, extract, classify,
    identify, determine, estimate, evaluate, outline, propose, prepare, output(?= an? | the ),
    produce, categori[sz]e, introduce, devise, craft, construct, add, remove, update, sort, rank,
    clean up, imagine a, teach, draw, turn, come up, brainstorm, demonstrate, paraphrase, expand,
    assess, mention, read, invent, define, discuss, modify, complete, polish, escrib[ea], escríbeme,
    crea, haz, dame, explica, explícame, resume, traduce, corrige, calcula, acorta, revisa, escreva,
    crie, faça, explique, traduza, [ée]cri(?:s|vez), rédige[sz]?, fais, donne-moi, explique-moi,
    résume, traduis, raccourcis, schreibe?, [a-zäöü]+iere, erstelle, erkläre?, gib, fasse,
    übersetze, berechne, kürze, korrigiere, scrivi, spiega(?:mi)?, riassumi, converti,
    traduci, schrijf,
    napisz, wyjaśnij, [а-я]+(?:[ауе]й|[авр]ь|[жш]и|[еий]ди|ови)(?:те)?(?<!ский),
    [а-я]+[аие]ть(?<!есть), найти, объясни, сочини, сократи, поясни, выдели, определи, [а-я]+ите,
    اكتب, اشرح, لخص, ترجم, כתוב, buat(?:kan|lah)?, jelaskan, viết, [写寫], [编編][写寫], 回答,
    [阅閱][读讀], 解[释釋], [总總][结結], 翻[译譯]
"""
REQUEST = re.compile(_whole(f"{_QUESTION_WORD}, {_VERB}"))
ASKING = re.compile(f"¿?(?:{REQUEST.pattern}|{LEAD_IN.pattern})")
# Where the verb comes last or words are not parted, the sign of a request may stand anywhere.
# A search is quick only if every phrase starts with a plain character.
REQUEST_WITHIN = re.compile(
    _any_of("""
    \\?, ？, ؟, 请(?!求), 請(?!求), 帮我, 幫我, 如何, 怎[么麼样樣], 为什么, 為什麼, ください,
    下さい, 教えて, ですか, ますか, 求めよ, 줘, 주세요
    """)
)

# What a request that is too long for a title can also lose, and still name its topic.
# A Russian verb goes only if the next word's ending can open a title.
FORMULA = re.compile(
    _whole(r"""
    (?:write|create|make|give|provide|generate|develop|show|build)(?= an? | some ), write(?= the ),
    (?:give|show|provide|write) me(?: with)?, provide, explain(?: to me)?(?= how| why| what), an?,
    some, how (?:can|do|would|could|should) (?:i|you|we|one)(?: go about)?, the, about, suppose,
    given(?= the), what(?: is|'s| would be) (?:the|a) (?:\w+ )*?way (?:to|that i can),
    is (?:it possible|there a way) to, (?:a )?way to, step.by.step (?:\w+ )?(?:on|for|to),
    example of, (?:very )?(?:best possible|simple|brief|detailed|complete|comprehensive|basic),
    (?:piece|block) of, у меня есть, i have(?= an? ), there (?:is|are), consider, assume,
    i(?:'m| am) working on, (?:write|draft)(?: up| down| out)?(?= an? | the ), design(?= an? ),
    (?:напиши|составь|придумай|сделай|создай|предложи)(?:те)?(?: мне)?+(?= [\w-]+[^аяуюьй\W] ),
    (?:escribe|crea|haz|escreva|crie|écris|rédige|scrivi)(?:me|-moi|mi)? u[nm][aeo]?,
    (?:schreibe?|erstelle)(?: mir)? ein(?:en?)?
    """)
)

# Words after which people name their topic.
TOPIC_SIGN = re.compile(
    r"(?P<sure> (?:the (?:topic|subject|theme)(?: of)?|zum Thema|na temat|на тему|по теме)[ :-]+)"
    r"|[:：] (?=\D)| (?:about|regarding|sobre|acerca de|über|au sujet de|tentang|про) "
)

# Words that point at something said elsewhere.
POINTER = re.compile(
    r"\b(?:it|this|these|those|them|they|he|she|him|her|his|above|below|following|such|so\W*$"
    r"|est[oae]s?|eso|siguientes?|ça|cela|ce(?:tte|s)?|suivante?s?|dies\w*|folgende\w*|quest[oa]"
    r"|isso|seguinte|эт\w+|он[аи]?|е[её]|его|ней|следующ\w+|ниже\w*|poniższ\w+|berikut)\b"
    r"|[这這它]|[上下][面述]|以[上下]|[これそ][のれ]"
)


def stem(word: str) -> str:
    """Enough of a word to know it in its other forms."""
    return word.removesuffix("s") if word.isascii() else word[:5].rstrip("аеиоуыьюяй")


# Words that could be in any request. Those of one or two letters need no listing.
_COMMON = """
    this these those them they she him above below following such esto eso cela das dies questo isso
    это этот этом эту может быть чем the and for you your are was were has have had not but with
    from that there here then than can could would should will may might must does did done doing
    how why what whats which who where when any all some each every other another one two also just
    only very more most much many into out about over its his our their been being please help need
    want like know think get got make give provide write create generate show tell explain use using
    used based given try trying able code script program function snippet example examples sample
    text question questions problem task answer response solution issue thing things something
    anything way ways idea ideas advice thoughts suggestions step steps detail details detailed
    simple short good best better possible correct right wrong work works working happen happening
    going mean means fix solve find check information description statement input output result
    results next now new same really sure don doesn isn didn full complete brief briefly clear
    clearly thanks version context format desired additional additionally provided include ensure
    consider assume suppose however calculate describe apply instructions change first second last
    hard quickly quick silly stupid dumb specific actionable method methods approach strategy
    practices perform calculations implement content intuitive easy understand explanation words
    less least prompt respond reply instead support functions suggest follow follows keep name named
    called order major main differences between difference overview start concise provides necessary
    relevant appropriate various several different certain particular important kind type list page
    url link part point points case cases number value values bug bugs error errors situation
    scenario currently already still yet even well too today let lets say said see seeing look
    looking take takes put come read needs needed wants goes both while before after because though
    although through within without under again ever never always que qué los las una por para con
    del cómo como puedo hacer hago debo les des une est pour dans avec comment quoi faire dois der
    die den ein eine und ist ich wie kann soll tun für mit che cosa per fare devo posso uma não
    fazer что как мне для или делать код кода коде напиши все там будут которые ошибки исправь
    проверь поправь его чтобы так этого нужно надо вариант предложение matter whether creative
    instruction execute aforementioned focus suggestion since entire whole down sound passage
    paragraph sentence carefully according answers unique original professional expert well-written
    long length character maximum minimum exactly piece block solves contained triple quotes regards
    perfectly run runs add remove series present send specifically tasked concept person someone
    este esta texto siguiente favor sobre pregunta respuesta ce cette ces texte suivant diese diesen
    dieser folgenden folgende frage bitte aus von auf nicht текст текста текстом задача задание
    вопрос ответ пример слова словами своими другими следующий данные ниже нижеприведенный
    пожалуйста уникальный оригинальный подробный развернутый объемный краткий простой интересный
    правильно несколько один одним такой такая какой какие только очень можно есть будет было если
    при без она они меня тебя тему смысла символов объемом проблема решение программа функция скрипт
    например otherwise contain помощью используя должен главное этих этой который также import
    return self const print public private static void string double float class else true false
    none null library printf
"""
COMMON = frozenset(map(stem, _COMMON.split()))
COMMON_UNSPACED = re.compile(
    _any_of("""
    这[个段些]?, 這[個段些]?, 那[个個段些]?, 上[面述], 下[面述], 以[上下], 代[码碼], 问题, 問題,
    结果, 結果, 修改, 一下, 帮我, 幫我, 我的?, 请你?, 請你?, 怎[么麼][办辦]?, 为什么, 為什麼,
    什[么麼], 如何, 根[据據], 应该, 應該, ください, 下さい, どうすれば, いい, ですか
    """)
)
