"""The small sets on which the models are scored. The sentences and all labels are model-written."""

SPANISH_AND_ENGLISH = [
    (
        "Hola, mi avión llegó tarde. ¿Cuándo es la reunión?",
        "Hello, my plane arrived late. When is the meeting?",
    ),
    ("Mañana por la mañana", "Tomorrow morning"),
    ("Por favor, trae los documentos a la oficina.", "Please bring the documents to the office."),
    ("El contrato termina el 31 de marzo.", "The contract ends on March 31."),
    ("No puedo hablar ahora, te llamo más tarde.", "I can't talk now, I'll call you later."),
    ("La factura todavía no ha sido pagada.", "The invoice has not been paid yet."),
    ("Mi hermana vive en una casa pequeña cerca del mar.", "My sister lives in a small house near the sea."),
    ("¿Dónde está la estación de tren?", "Where is the train station?"),
    (
        "El médico dijo que necesito descansar dos semanas.",
        "The doctor said that I need to rest for two weeks.",
    ),
    (
        "Hemos recibido su solicitud y responderemos pronto.",
        "We have received your request and will reply soon.",
    ),
    ("Los precios subieron un cinco por ciento el año pasado.", "Prices rose five percent last year."),
    ("Se me olvidaron las llaves en el coche.", "I forgot my keys in the car."),
    (
        "El gobierno anunció nuevas medidas contra el desempleo.",
        "The government announced new measures against unemployment.",
    ),
    ("Gracias por tu ayuda.", "Thank you for your help."),
    ("La tienda cierra a las ocho los sábados.", "The shop closes at eight on Saturdays."),
    ("Hace mucho frío y está lloviendo.", "It is very cold and it is raining."),
    ("Quiero cancelar mi pedido.", "I want to cancel my order."),
    ("Los niños están jugando en el jardín.", "The children are playing in the garden."),
    ("El paquete llegó roto y faltan dos piezas.", "The package arrived broken and two parts are missing."),
    ("No firmes nada hasta que lo lea el abogado.", "Don't sign anything until the lawyer reads it."),
]

# Each name is written as [concept's first letter:name].
NAMES = [
    "[p:Maria Okafor] joined [o:Siemens] in [l:Munich] last spring.",
    "Please forward the invoice to [p:Tom Becker] at [o:Northwind Traders].",
    "The [o:World Health Organization] opened an office in [l:Nairobi], [l:Kenya].",
    "[p:Sean O'Brien] and [p:Li Wei] flew from [l:Dublin] to [l:San Francisco].",
    "Dr. [p:Priya Raman] teaches at [o:Stanford University].",
    "Shares of [o:Toyota] fell after the storm reached [l:Japan].",
    "We hiked along the [l:Danube] with [p:Zoë Müller].",
    "The meeting was moved to Tuesday because the room is being painted.",
    "[p:Jean-Luc Moreau] signed the lease for [o:Acme Holdings Ltd] in [l:Lyon].",
    "Hi [p:Bob], it's [p:Alice], I'm stuck in [l:Denver].",
    "call [p:karen smith] about the [l:boston] trip",
    "TENANT: [p:JOHN CARTER], [l:LEEDS]",
    "The [o:European Central Bank] did not comment, [o:Reuters] reported.",
    "[p:Fatima al-Sayed] was born in [l:Cairo] and now lives in [l:New Zealand].",
    "Payment is due within thirty days of delivery.",
]

# For the sample pictures that show something ImageNet has a label for: words of which a right tag holds one.
PICTURES = {
    "Canon_40D.jpg": ["iguana"],
    "Kodak_CX7530.jpg": ["agama"],
    "Landscape_3.jpg": ["cliff", "valley"],
    "baseball.gif": ["ballplayer", "baseball"],
    "iphone_13_pro_max.HEIC": ["dining table", "stove", "plate rack"],
    "testBMP.bmp": ["cat"],
    "testHEIF.heic": ["drake", "merganser"],
    "testWEBP.webp": ["cat", "tabby"],
}
# Sample pictures that show the same thing as another, and so are left out of the unrelated pairs.
REPEATS = {"Landscape_6.jpg", "baiona_cmyk.jpg"}
