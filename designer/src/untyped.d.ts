/** An object of bpmn-js's or dmn-js's model. Its properties come from a schema that is read at run time. */
// biome-ignore lint/suspicious/noExplicitAny: the libraries type these as any themselves.
type Untyped = any;

declare module "dmn-js/lib/Modeler" {
  const Modeler: Untyped;
  export default Modeler;
}
