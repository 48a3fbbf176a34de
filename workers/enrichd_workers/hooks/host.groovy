// Runs users' scripts for the `groovy` worker. Each line of input and output is one JSON message.
import groovy.json.JsonOutput
import groovy.json.JsonSlurper
import groovy.transform.CompileStatic
import org.codehaus.groovy.control.CompilerConfiguration

/** Thrown by `data.reject`: the same bytes would fail again. */
class Rejection extends RuntimeException {
    Rejection(String reason) { super(reason) }
}

@CompileStatic
class Channel {
    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in, 'UTF-8'))
    private final Writer output = new OutputStreamWriter(new FileOutputStream(FileDescriptor.out), 'UTF-8')
    private final JsonSlurper parser = new JsonSlurper()

    Map receive() {
        String line = input.readLine()
        if (line == null) Runtime.runtime.halt(0)
        parser.parseText(line) as Map
    }

    synchronized void send(Map message) {
        output.write(JsonOutput.toJson(message) + '\n')
        if (!message.unanswered) output.flush()
    }

    /** Calls a method of the task's `Work`, in Python, without waiting for it. */
    void tell(String method, List arguments, Map options = [:]) {
        send(call: method, arguments: arguments, options: options, unanswered: true)
    }

    synchronized ask(String method, List arguments = [], Map options = [:]) {
        send(call: method, arguments: arguments, options: options)
        receive().value
    }
}

/** On a plain map, Groovy 5 answers `.properties` by reflection. */
class Element extends LinkedHashMap<String, Object> {
    Element(Map fields) { super(fields) }

    static Element of(Map fields) { fields == null ? null : new Element(fields) }

    Map getProperties() { get('properties') as Map }
}

/** The second argument of `execute`. Groovy gathers named arguments into a leading map. */
class Data {
    private Channel channel
    Element element
    String property
    boolean deleted
    Map message
    String idempotencyKey

    Element getSource() { Element.of(channel.ask('source')) }
    Element getOriginal() { Element.of(channel.ask('original')) }
    File getLocalFile() { new File(channel.ask('local_path') as String) }
    File getScratch() { new File(channel.ask('scratch') as String) }
    String getText() { localFile.getText('UTF-8') }

    void set(Map options = [:], String name, value) { channel.tell('set', [name, value], options) }
    void setConcept(String concept) { channel.tell('set_concept', [concept]) }
    void emit(String pipe, Map message = null) { channel.tell('emit', [pipe, message]) }
    void reject(String reason) { throw new Rejection(reason) }
    def entity(Map options = [:], String concept, String title) { channel.ask('entity', [concept, title], options) }
    void relate(Map options = [:], start, String concept, end) { channel.tell('relate', [start, concept, end], options) }

    /** Takes Java's offsets, which count UTF-16 units. */
    void mention(Map options = [:], int start, int end, String concept) {
        channel.tell('mention', [start, end, concept], options)
    }

    void derive(Map options = [:], String dtype, CharSequence text) { channel.tell('derive', [dtype, text as String], options) }
    void derive(Map options = [:], String dtype, File file) { channel.ask('derive_file', [dtype, file.absolutePath], options) }
    void derive(Map options = [:], String dtype, byte[] content) {
        File file = new File(scratch, 'derived.bytes')
        file.bytes = content
        derive(options, dtype, file)
    }
}

/** Fetches the content only if a script reads it. */
@CompileStatic
class Content extends InputStream {
    Data data
    private InputStream opened

    private InputStream file() {
        if (opened == null) opened = new BufferedInputStream(new FileInputStream(data.localFile))
        opened
    }

    int read() { file().read() }
    int read(byte[] buffer, int offset, int length) { file().read(buffer, offset, length) }
    int available() { file().available() }
    void close() { opened?.close() }
}

Map<String, Script> load(Map<String, String> sources) {
    GroovyShell shell = new GroovyShell(new CompilerConfiguration())
    sources.collectEntries { name, source ->
        binding.current = name
        Script script = shell.parse(source, 'UserScript.groovy')
        script.binding = new Binding()
        ['isHandled(element, property)', 'execute(stream, data)'].each { signature ->
            if (!script.class.methods.any { signature.startsWith(it.name + '(') && it.parameterCount == 2 }) {
                throw new Rejection("It does not define $signature.")
            }
        }
        script.run()
        [name, script]
    }
}

Channel channel = new Channel()
System.out = System.err
System.in = new ByteArrayInputStream(new byte[0])
Map<String, Script> scripts = [:]

while (true) {
    Map request = channel.receive()
    try {
        def value = null
        if (request.load != null) {
            scripts = load(request.load)
        } else if (request.ask != null) {
            value = scripts.findAll { name, script ->
                binding.current = name
                script.isHandled(Element.of(request.ask), request['property'])
            }.keySet() as List
        } else {
            binding.current = request.execute
            Data data = new Data(request.data + [element: Element.of(request.data.element), channel: channel])
            new Content(data: data).withCloseable { scripts[request.execute].execute(it, data) }
        }
        channel.send(value: value)
    } catch (Throwable error) {
        Integer line = error.stackTrace.find { it.fileName == 'UserScript.groovy' }?.lineNumber
        boolean rejected = error instanceof Rejection
        channel.send(error: rejected ? error.message : error.toString(), rejected: rejected, script: binding.variables.current, line: line)
    }
}
