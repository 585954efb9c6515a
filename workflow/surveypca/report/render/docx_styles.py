"""An empty Word document with APA 7 styles and page layout."""

from datetime import datetime

import docx
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Pt, RGBColor

TEXT_WIDTH = 6.5  # inches: Letter, with margins of 1 inch
FONT = "Times New Roman"
WORD_2013_MODE = "15"  # the latest; Word opens a file with a lower mode in Compatibility Mode
# (font size, space before, space after), in points
PARAGRAPH_STYLES = {
    "Normal": (12, 0, 0),
    "Body Text": (12, 0, 4),
    "Title": (12, 0, 12),
    "Heading 1": (12, 12, 6),
    "Heading 2": (12, 12, 4),
    "Heading 3": (12, 8, 4),
    "Caption": (12, 12, 4),
    "Caption Title": (12, 0, 6),
    "Note": (10, 4, 12),
    "Bibliography": (12, 0, 4),
    "Table Text": (10, 1.5, 1.5),
    "Table Heading": (10, 2, 2),
    "Table Number": (10, 1.5, 1.5),
}
BOLD_STYLES = ("Title", "Heading 1", "Heading 2", "Heading 3", "Caption")
ITALIC_STYLES = ("Heading 3", "Caption Title")
CENTRED_STYLES = ("Title", "Heading 1", "Table Heading")
BORDER_ATTRIBUTES = 'w:val="single" w:sz="6" w:space="0" w:color="000000"'
TABLE_STYLE = f"""<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="APATable">
<w:name w:val="APA Table"/><w:basedOn w:val="TableNormal"/>
<w:tblPr><w:tblBorders><w:top {BORDER_ATTRIBUTES}/><w:bottom {BORDER_ATTRIBUTES}/></w:tblBorders>
<w:tblCellMar><w:left w:w="60" w:type="dxa"/><w:right w:w="60" w:type="dxa"/></w:tblCellMar></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:tcPr><w:tcBorders><w:bottom {BORDER_ATTRIBUTES}/></w:tcBorders>
<w:vAlign w:val="bottom"/></w:tcPr></w:tblStylePr></w:style>"""


def create_word_file(title: str) -> WordFile:
    word_file = docx.Document()
    properties = word_file.core_properties
    properties.title, properties.author, properties.comments = title[:255], "", ""
    properties.created = properties.modified = datetime(2000, 1, 1)
    _set_compatibility_mode(word_file)
    _define_styles(word_file)
    section = word_file.sections[0]
    section.left_margin = section.right_margin = Inches((8.5 - TEXT_WIDTH) / 2)
    return word_file


def _set_compatibility_mode(word_file: WordFile) -> None:
    for setting in word_file.settings.element.xpath("w:compat/w:compatSetting[@w:name='compatibilityMode']"):
        setting.set(qn("w:val"), WORD_2013_MODE)


def _define_styles(word_file: WordFile) -> None:
    styles = word_file.styles
    for name, (font_size, space_before, space_after) in PARAGRAPH_STYLES.items():
        if name not in styles:
            is_builtin = name == "Bibliography"
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, is_builtin).base_style = styles["Normal"]
        style = styles[name]
        # Remove the template's theme fonts, which override `font.name`, and its title's border and tracking.
        for element in style.element.xpath("w:rPr/w:rFonts | w:rPr/w:spacing | w:pPr/w:pBdr"):
            element.getparent().remove(element)
        style.font.name, style.font.size, style.font.color.rgb = FONT, Pt(font_size), RGBColor(0, 0, 0)
        style.font.bold, style.font.italic = name in BOLD_STYLES or None, name in ITALIC_STYLES or None
        paragraph_format = style.paragraph_format
        paragraph_format.space_before, paragraph_format.space_after = Pt(space_before), Pt(space_after)
        paragraph_format.line_spacing = 1.15 if name in ("Body Text", "Bibliography") else 1
        if name in CENTRED_STYLES:
            paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
        if name.startswith("Caption"):
            paragraph_format.keep_with_next = True
    styles["Body Text"].paragraph_format.first_line_indent = Inches(0.5)
    styles["Bibliography"].paragraph_format.left_indent = Inches(0.5)
    styles["Bibliography"].paragraph_format.first_line_indent = Inches(-0.5)
    styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    styles.element.append(parse_xml(TABLE_STYLE))
