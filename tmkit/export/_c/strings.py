"""Categories and text: UTF-8 that is stripped, lowercased and split as the encoders do it."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from itertools import accumulate

import numpy as np

from tmkit import ConfigError
from tmkit.export._c.syntax import Source, string
from tmkit.export._description import WITHOUT_ENCODER, Column
from tmkit.export._storage import cases, white_space

_SIGMAS = {"\N{GREEK SMALL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"}

_UNICODE = """
    /* How many of a rising list are at most c. If the list has the edges of ranges, an odd count
     * means that c is inside one. */
    static size_t ${p}_rank(const uint32_t *list, size_t count, uint32_t c)
    {
        size_t low = 0;
        while (low < count) {
            size_t middle = low + (count - low) / 2;
            if (list[middle] <= c)
                low = middle + 1;
            else
                count = middle;
        }
        return low;
    }

    static int ${p}_is_space(uint32_t c)
    {
        return (int)(${p}_rank(${p}_spaces, sizeof ${p}_spaces / sizeof *${p}_spaces, c) & 1);
    }

    /* Takes one character. A broken sequence gives U+FFFD, and never runs past the string's end. */
    static uint32_t ${p}_decode(const char **text)
    {
        uint32_t c = (unsigned char)*(*text)++;
        int more = (c >= 0xC0) + (c >= 0xE0) + (c >= 0xF0);
        if (!more)
            return c < 0x80 ? c : 0xFFFD;
        for (c &= 0x3Fu >> more; more; more--) {
            if (((unsigned char)**text & 0xC0) != 0x80)
                return 0xFFFD;
            c = c << 6 | ((unsigned char)*(*text)++ & 0x3Fu);
        }
        return c < 0x80 ? 0xFFFD : c;
    }

    /* Moves past the white space at the start, and returns where that at the end begins. */
    static const char *${p}_strip(const char **text)
    {
        const char *at = *text ? *text : "", *end = *text = at;
        while (*at) {
            if (!${p}_is_space(${p}_decode(&at)))
                end = at;
            else if (end == *text)
                end = *text = at;
        }
        return end;
    }
"""

_SAME = """
    static int ${p}_same(const char *value, const char *known)
    {
        const char *stop = ${p}_strip(&value);
        while (value < stop && *value == *known)
            value++, known++;
        return value == stop && !*known;
    }

    /* Whether it is the gist, but for letter case, more space between words and a full stop. */
    static int ${p}_alike(const char *value, const char *gist)
    {
        const char *stop = ${p}_strip(&value);
        int after_space = 0;
        if (value < stop && stop[-1] == '.')
            stop--;
        while (value < stop) {
            uint32_t c = ${p}_decode(&value);
            size_t rank = ${p}_rank(${p}_cased, sizeof ${p}_cased / sizeof *${p}_cased, c);
            if (${p}_is_space(c)) {
                after_space = 1;
                continue;
            }
            if (rank && ${p}_cased[rank - 1] == c)
                c = ${p}_folded[rank - 1];
            if ((after_space && *gist++ != ' ') || !*gist || ${p}_decode(&gist) != c)
                return 0;
            after_space = 0;
        }
        return !*gist;
    }

    /* What a spelling reads as. The table has pairs: a column's exact spellings, then its gists,
     * and last one for any other. */
    static const char *${p}_spelled(const char *value, size_t pair, size_t gists, size_t last)
    {
        while (pair < last && !(pair < gists ? ${p}_same(value, ${p}_spellings[2 * pair])
                : ${p}_alike(value, ${p}_spellings[2 * pair])))
            pair++;
        return ${p}_spellings[2 * pair + 1] ? ${p}_spellings[2 * pair + 1] : value;
    }
"""

_CATEGORY = """
    static void ${p}_category(const char *value, size_t test, size_t end, uint8_t *bits, size_t at)
    {
        for (; test < end; test++, at++)
            if (${p}_same(value, ${p}_categories[test]))
                ${p}_set(bits, at);
    }
"""

_TEXT = """
    typedef struct {
        const char *at, *end;
        uint8_t by_words, lowercase, dot_is_next;
    } ${p}_reader;

    /* The next character, or 0 at the end. */
    static uint32_t ${p}_take(${p}_reader *reader)
    {
        uint32_t c;
        size_t rank;
        if (reader->dot_is_next) {
            reader->dot_is_next = 0;
            return 0x307;
        }
        if (reader->at == reader->end)
            return 0;
        c = ${p}_decode(&reader->at);
        if (c == 0x2019) /* a curly apostrophe */
            return 0x27;
        if (!reader->lowercase)
            return c;
        if (c == 0x130) { /* the one capital that becomes two characters, i and a dot above */
            reader->dot_is_next = 1;
            return 0x69;
        }
        rank = ${p}_rank(${p}_capitals, sizeof ${p}_capitals / sizeof *${p}_capitals, c);
        return rank && ${p}_capitals[rank - 1] == c ? ${p}_smalls[rank - 1] : c;
    }

    static uint32_t ${p}_peek(${p}_reader *reader)
    {
        const char *at = reader->at;
        uint8_t dot_is_next = reader->dot_is_next;
        uint32_t c = ${p}_take(reader);
        reader->at = at;
        reader->dot_is_next = dot_is_next;
        return c;
    }

    static int ${p}_is_letter(uint32_t c)
    {
        return (int)(${p}_rank(${p}_letters, sizeof ${p}_letters / sizeof *${p}_letters, c) & 1);
    }

    static void ${p}_find_word(${p}_reader *reader)
    {
        while (${p}_peek(reader) && !${p}_is_letter(${p}_peek(reader)))
            ${p}_take(reader);
    }

    /* The next character of the text as n-grams spell it. By words, a single space follows each
     * word and all else is skipped. By characters, two spaces or more become one. */
    static uint32_t ${p}_next(${p}_reader *reader)
    {
        uint32_t c = ${p}_take(reader);
        if (reader->by_words) {
            if (${p}_is_letter(c) || (c == 0x27 && ${p}_is_letter(${p}_peek(reader))))
                return c;
            ${p}_find_word(reader);
            return 0x20;
        }
        while (${p}_is_space(c) && ${p}_is_space(${p}_peek(reader))) {
            ${p}_take(reader);
            c = 0x20;
        }
        return c;
    }

    /* Of sorted n-grams that agree before `depth`, the first that has at least c there. */
    static size_t ${p}_seek(size_t low, size_t high, size_t depth, uint32_t c)
    {
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (${p}_grams[${p}_gram_starts[middle] + depth] < c)
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    static void ${p}_text(const char *value, size_t test, size_t end, uint8_t *bits, size_t at,
        uint8_t by_words, uint8_t lowercase)
    {
        const char *stop = ${p}_strip(&value);
        ${p}_reader start = {value, stop, by_words, lowercase, 0};
        if (${p}_gram_starts[end - 1] == ${p}_gram_starts[end]) { /* a missing value's is empty */
            end--;
            if (value == stop)
                ${p}_set(bits, at + (end - test));
        }
        if (by_words)
            ${p}_find_word(&start);
        while (${p}_peek(&start)) {
            ${p}_reader reader = {start.at, stop, by_words, lowercase, start.dot_is_next};
            for (size_t low = test, high = end, depth = 0; low < high; depth++) {
                uint32_t c = ${p}_next(&reader);
                low = ${p}_seek(low, high, depth, c);
                high = ${p}_seek(low, high, depth, c + 1);
                if (low < high && ${p}_gram_starts[low] + depth + 1 == ${p}_gram_starts[low + 1])
                    ${p}_set(bits, at + (low++ - test));
            }
            while (${p}_next(&start) != 0x20 && by_words)
                continue;
        }
    }
"""


def write_spellings(source: Source, columns: list[Column]) -> None:
    """Comes before the other two writers."""
    _write_unicode(source)
    pairs = [
        pair
        for each in columns
        for pair in (*each.known.items(), *each.gists.items(), (None, each.otherwise))
    ]
    letters = {letter for each in columns for gist in each.gists for letter in gist}
    folds = sorted((ord(form), ord(letter)) for letter in letters for form in cases(letter)[1:])
    _code_points(source, "cased", (form for form, _ in folds))
    source.integers("folded", [letter for _, letter in folds])
    texts = ["0" if text is None else string(text) for pair in pairs for text in pair]
    source.table("spellings", "const char *", texts)
    source.define(_SAME)


def write_categories(source: Source, columns: list[Column]) -> None:
    # The test for a missing value compares with the empty string.
    values = [string(test.value) for column in columns for test in column.tests]
    source.table("categories", "const char *", values)
    source.define(_CATEGORY)


def write_texts(source: Source, columns: list[Column]) -> None:
    grams, lowered = [], set()
    for column in columns:
        own = [
            "" if test.comparison == "missing" else test.value + " " * column.by_words
            for test in column.tests
        ]
        characters = set("".join(own))
        string("".join(characters))  # refuses what a C string cannot hold
        if column.lowercase and characters & _SIGMAS:
            raise ConfigError(
                f"The text of column {column.name!r} cannot be exported exactly: how a Greek sigma "
                "is lowercased depends on the letters around it. Lowercase the text yourself and "
                f"train with TextEncoder(lowercase=False). {WITHOUT_ENCODER}"
            )
        grams += own
        lowered |= characters if column.lowercase else set()
    source.integers("grams", [ord(character) for gram in grams for character in gram])
    source.integers("gram_starts", [0, *accumulate(map(len, grams))])

    # Any other capital is in no n-gram, and neither is what it becomes.
    capitals = [each for each in _capitals() if each.lower() in lowered]
    _code_points(source, "capitals", map(ord, capitals))
    source.integers("smalls", [ord(capital.lower()) for capital in capitals])
    by_words = any(column.by_words for column in columns)
    _code_points(source, "letters", _letter_edges() if by_words else ())
    source.define(_TEXT)


def _write_unicode(source: Source) -> None:
    if source.fill(_UNICODE) not in source.definitions:
        spaces = set(map(ord, white_space()))
        _code_points(source, "spaces", sorted(spaces ^ {space + 1 for space in spaces}))
        source.define(_UNICODE)


def _code_points(source: Source, name: str, values: Iterable[int]) -> None:
    source.table(name, "uint32_t", [f"0x{value:X}" for value in values])


def _all_characters() -> str:
    return np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _capitals() -> list[str]:
    return [each for each in _all_characters() if each.lower() != each]


@cache
def _letter_edges() -> list[int]:
    from tmkit.encoders._text import LETTERS

    return [edge for run in re.finditer(LETTERS, _all_characters()) for edge in run.span()]
